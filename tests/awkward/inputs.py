"""The generator. One seed decides a trial's data and options."""

import numpy as np

EXTREMES = (0.0, -1.0, 5e-324, 1e-300, 1e-18, 1 - 1e-16, 1e18, 1e300, 1.7e308, np.inf, np.nan)
COUNTS = (0, -1, 1, 2, 3)


class Draw:
    """Makes inputs, and keeps a ``story`` of what was done to them."""

    def __init__(self, seed):
        self.rng, self.story = np.random.default_rng(seed), []

    def chance(self, share, name=None):
        happens = self.rng.random() < share
        self.story += [name] * bool(happens and name)
        return happens

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def power(self, low, high, size=None):
        return 10 ** self.rng.uniform(low, high, size)

    def number(self, *usual):
        return self.pick(*EXTREMES) if self.chance(0.08) else self.pick(*usual)

    def count(self, *usual):
        return self.pick(*COUNTS) if self.chance(0.06) else self.pick(*usual)

    def share(self):
        return self.number(0.0, 1e-9, self.rng.random(), self.rng.random(), 0.95, 1.0)

    def options(self, **options):
        """About half of these, so that defaults are tried too."""
        kept = {name: value for name, value in options.items() if self.chance(0.55)}
        self.story.append(kept)
        return kept

    def shape(self):
        m, n = int(self.power(0, 2.2)) + self.pick(0, 2, 8), int(self.power(0, 0.9))
        if self.chance(0.02):
            return int(self.power(2.3, 3.3)), n
        return (min(m, 40), int(self.power(1, 1.8))) if self.chance(0.04) else (m, n)

    def table(self):
        rng, (m, n) = self.rng, self.shape()
        z = rng.standard_normal((m, n))
        kinds = {
            "normal": lambda: z,
            "skewed": lambda: np.exp(2 * z),
            "cauchy": lambda: rng.standard_cauchy((m, n)) ** 3,
            "sphere": lambda: z / np.linalg.norm(z, axis=1, keepdims=True),
            "grid": lambda: np.round(z),
            "binary": lambda: (rng.random((m, n)) < self.pick(0.05, 0.5)) * 1.0,
            "one-hot": lambda: np.eye(n)[rng.integers(n, size=m)],
            "copies": lambda: z[rng.integers(1 + m // self.pick(2, 10, 1000), size=m)],
            "clumps": lambda: z[rng.integers(min(m, 3), size=m)] + z * self.power(-17, 0),
        }
        kind = self.pick("normal", *kinds)
        self.story.append(f"{kind} {m} x {n}")
        X = kinds[kind]()
        if self.chance(0.12, "outlier"):
            X[rng.integers(m)] *= self.power(0, self.pick(8, 20))
        if self.chance(0.15, "thin"):
            X = X * self.power(-self.pick(3, 10, 17), 0, n) @ rng.standard_normal((n, n + 1))
        if self.chance(0.12, "constant column"):
            X[:, rng.integers(n)] = self.pick(0.0, 0.1, -7e9)
        if self.chance(0.12, "repeated column"):
            X = np.column_stack([X, X[:, 0] * self.pick(1, -3)])
        if self.chance(0.2, "far"):
            X = X + self.power(0, 16)
        if self.chance(0.3, "scaled"):
            reach = self.pick(10, 100, 200, 299)
            exponents = rng.uniform(-reach, reach, self.pick(1, X.shape[1]))
            X = X / np.maximum(np.abs(X).max(axis=0), 1) * 10**exponents
        elif self.chance(0.02, "subnormal"):
            X = X * self.power(-322, -305)
        elif self.chance(0.06, "float32") and np.abs(X).max() < 1e38:
            X = X.astype(np.float32)
        if self.chance(0.03, "odd cell") and X.dtype == float:
            X[rng.integers(m), rng.integers(n)] = self.pick(*EXTREMES)
        return np.asfortranarray(X) if self.chance(0.2) else X

    def new_rows(self, X):
        """Rows to predict: training rows, their mixtures, the origin, and some very far away."""
        first, second = X[self.rng.integers(len(X), size=(2, 3))].astype(float)
        far = self.rng.uniform(-1, 1, (2, X.shape[1])) * self.power(-300, 300, (2, 1))
        return np.vstack([first, first / 2 + second / 2, 0 * first[:1], far])

    def weights(self, m):
        if not self.chance(0.35, "weights"):
            return None
        weights = self.rng.integers(0, 4, m) * 1.0
        if self.chance(0.4, "uneven"):
            weights *= self.power(-self.pick(1, 6, 20, 100), 0, m)
        if self.chance(0.3, "weights scaled"):
            weights *= self.power(*self.pick((-5, 5), (-30, 30), (-305, 305)))
        if self.chance(0.04, "odd weight"):
            weights[self.rng.integers(m)] = self.pick(*EXTREMES)
        return weights

    def labels(self, X, most=5):
        m, k = len(X), min(most, self.pick(2, 2, 3, 5))
        y = self.rng.permutation(m) % k
        if self.chance(0.4, "labels follow a column"):
            y = np.argsort(np.argsort(X[:, 0])) * k // m
        if self.chance(0.15, "tiny class"):
            y = np.minimum(y, k - 2)
            y[self.rng.integers(m, size=self.pick(1, 2))] = k - 1
        return y

    def series(self):
        rng, m = self.rng, int(self.power(0, 1.7)) + self.pick(0, 4, 8)
        t = self.pick(np.linspace(0, 1, m), np.sort(rng.random(m)), rng.integers(5, size=m) / 4)
        rate, middle = self.power(0, 2) * self.pick(1, 1, 1, -1), rng.uniform(-0.2, 1.3)
        curve = 1 / (1 + np.exp(-rate * (t - middle)))
        kinds = {
            "logistic": curve,
            "exponential": np.exp(rate * t / 4),
            "line": t,
            "flat": np.ones(m),
            "step": (t > middle) * 1.0,
            "bump": curve * (1 - curve),
            "counts": np.cumsum(rng.poisson(self.power(0, 3) * curve * (1 - curve))) * 1.0,
        }
        kind = self.pick("logistic", "logistic", "logistic", *kinds)
        self.story.append(f"{kind} of {m}")
        y = kinds[kind].copy()
        if self.chance(0.6, "noisy"):
            y += self.pick(y, 1) * self.power(-self.pick(3, 16), 0) * rng.standard_normal(m)
        if self.chance(0.08, "outlier"):
            y[rng.integers(m)] *= self.power(0, 20)
        if self.chance(0.1, "raised"):
            y += self.pick(1, -1) * self.power(-1, 12)
        if self.chance(0.3, "y scaled"):
            y = y / max(np.abs(y).max(), 1) * self.power(*self.pick((-9, 9), (-320, 300)))
        if self.chance(0.15, "late"):
            t = t + self.power(0, 16)
        if self.chance(0.3, "t scaled"):
            t = t / max(t.max(), 1) * self.power(*self.pick((-9, 9), (-320, 300)))
        if self.chance(0.1, "gaps"):
            y[rng.random(m) < 0.3] = np.nan
        if self.chance(0.04, "odd cell"):
            self.pick(t, y)[rng.integers(m)] = self.pick(*EXTREMES)
        return t, y
