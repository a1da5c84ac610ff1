"""The width benchmark's inputs: generators that no other benchmark uses, and the interfaces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from tests.support.datasets import Array


def _clumped(z: Array, rng: np.random.Generator) -> Array:
    """Thirty clumps, whose sizes fall as 1/k and whose widths vary tenfold."""
    shares = 1 / np.arange(1, 31)
    clump = rng.choice(30, len(z), p=shares / shares.sum())
    centres, widths = rng.laplace(size=(30, z.shape[1])), 10 ** rng.uniform(-1.3, -0.3, (30, 1))
    return centres[clump] + widths[clump] * z


def _correlated(z: Array, rng: np.random.Generator) -> Array:
    """Each column correlates by 0.95 with the next."""
    places = np.arange(z.shape[1])
    return z @ np.linalg.cholesky(0.95 ** np.abs(places - places[:, None])).T


#: Each turns standard normal rows into rows of that kind, with a spread of about 1.
KINDS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "clumped": _clumped,
    "correlated": _correlated,
    "heavy-tailed": lambda z, rng: np.sign(z) * 2 * rng.pareto(3, z.shape),
    "tied": lambda z, rng: rng.poisson(rng.gamma(8, 0.5, (len(z), 1)), z.shape) / 2 - 2,
}


def _names(a: Array) -> list[str]:
    return [f"x{j}" for j in range(a.shape[1])]


#: Each turns an array into what a user would pass.
INTERFACES: dict[str, Callable[[Array], Any]] = {
    "array": lambda a: a,
    "pandas": lambda a: pd.Series(a) if a.ndim == 1 else pd.DataFrame(a, columns=_names(a)),
    "polars": lambda a: pl.Series(a) if a.ndim == 1 else pl.DataFrame(a, _names(a), orient="row"),
    "float32": lambda a: a.astype(np.float32) if a.dtype.kind == "f" else a,
    "Fortran order": np.asfortranarray,
    "string labels": lambda a: a,
}


def _single(a: Array) -> Array:
    """Values that float32 can hold, so that every interface carries the same numbers."""
    return a.astype(np.float32).astype(np.float64)


@lru_cache(4)
def _table(kind: str, m: int, n: int, classes: int) -> tuple[Array, Array]:
    rng = np.random.default_rng([m, n])
    X = KINDS[kind](rng.standard_normal((m, n)), rng)
    # Each class is a little smaller than the one before, and has its own centre.
    labels = (classes * (rng.permutation(m) / m) ** 1.3).astype(int)
    if classes > 1:
        X += np.round(4 * rng.standard_normal((classes, n)) / np.sqrt(n), 1)[labels]
    return _single(X + 3), labels


@dataclass(frozen=True)
class Case:
    """One input. ``X`` and ``y`` are the objects that both sides are given."""

    kind: str
    m: int
    n: int
    classes: int
    interface: str = "array"

    @property
    def plain(self) -> Array:
        return _table(self.kind, self.m, self.n, self.classes)[0]

    @property
    def codes(self) -> Array:
        return _table(self.kind, self.m, self.n, self.classes)[1]

    def given(self, array: Array) -> Any:
        return INTERFACES[self.interface](array)

    @cached_property
    def X(self) -> Any:
        return self.given(self.plain)

    @cached_property
    def y(self) -> Any:
        if self.interface == "string labels":
            return np.array(["alder", "birch", "cedar", "douglas fir"], dtype=object)[self.codes]
        return self.given(self.codes)

    @cached_property
    def weights(self) -> Array:
        return np.arange(self.m) % 3 + 1

    def curves(self, curve: Callable[..., Array], *shape: float) -> tuple[Array, Array, Array]:
        """Uneven times, ``m`` noisy curves of ``n`` readings, and their true parameters."""
        rng = np.random.default_rng([self.m, self.n])
        t = _single((np.arange(self.n) + rng.random(self.n)) * 90 / self.n)
        truths = rng.uniform(
            [200, 0.08, 35, *shape], [900, 0.16, 50, *shape], (self.m, 3 + len(shape))
        )
        noise = KINDS[self.kind](rng.standard_normal((self.n, self.m)), rng).T
        Y = curve(t, *truths.T[:, :, None]) * np.exp(0.02 * noise.clip(-12, 12))
        return t, _single(np.ceil(Y) if self.kind == "tied" else Y), truths

    def close(self, ours: Any, theirs: Any) -> bool:
        """Equal but for rounding, which for float32 is the peer's: it may compute in that type."""
        ours, theirs = np.ravel(ours), np.ravel(theirs)
        digits = 1e-2 if self.interface == "float32" else 1e-6
        return np.allclose(ours, theirs, digits, digits * np.abs(theirs).mean())
