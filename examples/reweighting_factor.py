"""Calibrates the factor `SHARED_ESTIMATE` in rust/quadrica/src/robust/reweight.rs.

Reweighting should readmit every row of clean normal data. The rows outside share one estimate, so
they count as fewer independent rows, and the factor says how many fewer. A larger one readmits more
clean rows, and more outliers too. This runs a NumPy twin of the reweighting from the MCD's raw
subset, and prints for each shape and factor the percentage of tables with rows left outside.

The rule: take the least factor at which that is at most 2.5% for every shape, which is half of the
detector's default alpha. No factor tried meets it: small tables of one column respond too little.
The twin leaves out the library's last search for clusters, so the two can differ.

    python examples/reweighting_factor.py [TABLES_PER_SHAPE]
"""

import sys
from functools import cache
from math import comb, exp, log, sqrt

import numpy as np
from numpy.typing import NDArray
from quadrica import RobustMCD
from scipy import stats

FACTORS = (0.0, 0.5, 0.8, 1.0, 1.15, 1.3, 1.5, 2.0)
SHAPES = [(m, n) for m in (10, 20, 50, 100, 200) for n in (1, 2, 5, 10, 20) if m >= 2 * n]
MOST_LEFT_OUTSIDE = 0.025
# These three are as in reweight.rs.
IN_USE = 1.3
LEVEL = 0.004
ORDINARY = 0.025


@cache
def cutoff(inside: int, m: int, n: int, factor: float) -> float:
    """The squared distance up to which a row joins ``inside`` of ``m`` rows."""
    outside = m - inside
    dof = inside - n
    correlation = min(factor * sqrt(n + 1) / dof, 1)
    independent = outside / (1 + (outside - 1) * correlation)
    pvalue = min(exp((log(LEVEL) - log(comb(m, inside))) / independent), ORDINARY)
    share = max(1 - pvalue, inside / m)
    consistency = share / stats.chi2.cdf(stats.chi2.ppf(share, n), n + 2)
    # Hotelling's F, by way of the beta law, whose quantiles hold far into the tail.
    tail = stats.beta.ppf(pvalue, dof / 2, n / 2)
    return float(consistency * (inside + 1) * (1 - tail) / tail)


def reweight(X: NDArray[np.float64], kept: NDArray[np.bool_], factor: float) -> NDArray[np.bool_]:
    """Grows the mask ``kept`` until no more rows join it."""
    m, n = X.shape
    while (inside := int(kept.sum())) < m:
        centred = X - X[kept].mean(axis=0)
        covariance = centred[kept].T @ centred[kept] / inside
        squares = (centred.T * np.linalg.solve(covariance, centred.T)).sum(axis=0)
        kept = kept | (squares <= cutoff(inside, m, n, factor))
        if kept.sum() == inside:
            break
    return kept


def simulate(m: int, n: int, tables: int) -> tuple[NDArray[np.float64], int]:
    """For each factor, the share of clean tables with rows left outside. Also how many times the
    twin, with the factor in use, kept other rows than the library."""
    rng = np.random.default_rng([m, n])
    left_outside = np.zeros(len(FACTORS))
    disagreements = 0
    for _ in range(tables):
        X = rng.standard_normal((m, n))
        fit = RobustMCD(n_jobs=1).fit(X)
        kept = {factor: reweight(X, fit.raw_support_, factor) for factor in FACTORS}
        left_outside += [not mask.all() for mask in kept.values()]
        disagreements += not np.array_equal(kept[IN_USE], fit.support_)
    return left_outside / tables, disagreements


def main(tables: int) -> None:
    print("   m   n" + "".join(f"{factor:7.2f}" for factor in FACTORS))
    worst = np.zeros(len(FACTORS))
    disagreements = 0
    for m, n in SHAPES:
        shares, differing = simulate(m, n, tables)
        worst = np.maximum(worst, shares)
        disagreements += differing
        print(f"{m:4}{n:4}" + "".join(f"{100 * share:7.1f}" for share in shares), flush=True)
    print("   worst" + "".join(f"{100 * share:7.1f}" for share in worst))
    print(f"The twin and the library differ on {disagreements} of {tables * len(SHAPES)} tables.")
    enough = np.array(FACTORS)[worst <= MOST_LEFT_OUTSIDE]
    print(f"The rule picks {enough[0] if len(enough) else 'none of these'}; {IN_USE} is in use.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
