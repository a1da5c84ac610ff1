"""Tables with few rows for their columns, and a naive MRCD to compare with."""

import numpy as np
from scipy import stats

from .datasets import Array

KINDS = (
    "independent",
    "one factor",
    "random walk",
    "low rank",
    "lognormal",
    "t cells",
    "t rows",
    "yes/no",
)


def wide_table(kind: str, m: int, n: int, seed: int = 0) -> Array:
    """Rows from one law, with no outliers."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((m, n))
    match kind:
        case "one factor":
            return 0.3 * noise + rng.standard_normal((m, 1))
        case "random walk":
            return noise.cumsum(axis=1)
        case "low rank":
            return 0.05 * noise + rng.standard_normal((m, 3)) @ rng.standard_normal((3, n))
        case "lognormal":
            return np.exp(noise)
        case "t cells":
            return rng.standard_t(4, (m, n))
        case "t rows":
            return noise / np.sqrt(rng.chisquare(4, (m, 1)) / 4)
        case "yes/no":
            noise[:, ::3] = (rng.random((m, n)) < np.linspace(0.02, 0.5, n))[:, ::3]
    return noise


def shifted(X: Array, count: int, spreads: float) -> Array:
    """With the first rows moved this many standard deviations in every column, up or down."""
    moved = X.copy()
    moved[:count] += spreads * X.std(axis=0) * np.random.default_rng(0).choice([-1, 1], X.shape[1])
    return moved


def qn(column: Array) -> float:
    """For more than twelve values that do not tie, with robustbase's correction."""
    m = len(column)
    distances = np.sort(np.abs(np.subtract.outer(column, column))[np.triu_indices(m, 1)])
    half = m // 2 + 1
    bias = [-5.172, -2.1284, 1.60188, 1] if m % 2 else [-77, 6.987, 1.9654, 3.67561, 1]
    return float(2.21914 * distances[half * (half - 1) // 2 - 1] / np.polyval(bias, 1 / m))


def regularized_covariance(X: Array, subset: Array, shrinkage: float) -> Array:
    """The paper's estimate from these rows, as a dense matrix in the table's units."""
    m, n = X.shape
    share = len(X[subset]) / m
    consistency = share / stats.chi2.cdf(stats.chi2.ppf(share, n), n + 2)
    target = np.diag([qn(column) ** 2 for column in X.T])
    return shrinkage * target + (1 - shrinkage) * consistency * np.cov(X[subset].T)
