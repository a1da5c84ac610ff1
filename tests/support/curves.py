"""Made-up growth curves, and SciPy's fit to them."""

import warnings

import numpy as np
from scipy.optimize import curve_fit
from scipy.special import expit

from .datasets import Array


def logistic(t: Array, capacity: float, rate: float, midpoint: float) -> Array:
    return capacity / (1 + np.exp(-rate * (t - midpoint)))


def scipy_rss(t: Array, y: Array, truth: Array) -> float:
    """What ``curve_fit`` reaches from the truth, or infinity if it gives up."""
    with warnings.catch_warnings(action="ignore"):
        try:
            found, _ = curve_fit(logistic, t, y, truth)
        except RuntimeError:
            return np.inf
        return float(np.square(y - logistic(t, *found)).sum())


def random_curve(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """5 to 200 readings, at any scale, of any stretch of the S, with up to 20% noise."""
    count = round(np.exp(rng.uniform(np.log(5), np.log(200))))
    first = rng.uniform(-10, 4)
    spaced = np.linspace(0, 1, count) if rng.random() < 0.5 else np.sort(rng.random(count))
    position = first + spaced * rng.uniform(1, 20)
    rate = rng.choice([-1, 1]) * 10 ** rng.uniform(-3, 3)
    truth = np.array([10 ** rng.uniform(-6, 9), rate, rng.choice([0, 2000]) / abs(rate)])
    clean = truth[0] * expit(position)
    noise = rng.uniform(0, 0.2) * clean.max() * rng.standard_normal(count)
    return truth[2] + position / rate, clean + noise, truth
