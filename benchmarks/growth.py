"""Growth curves beside a loop over ``curve_fit`` that is given the truth to start from."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import quadrica
from scipy.optimize import curve_fit

from tests.support.curves import logistic, scipy_rss
from tests.support.datasets import Array

from .harness import Row, require, timed


def _plate(curves: int, noise: float, latest: float) -> tuple[Array, Array, Array]:
    rng, t = np.random.default_rng(0), np.linspace(0, 24, 50)
    truths = rng.uniform([0.5, 0.4, 8], [2, 1.2, latest], (curves, 3))
    Y = logistic(t, *truths.T[:, :, None])
    return t, Y + noise * Y[:, -1:] * rng.standard_normal(Y.shape), truths


def _one_by_one(t: Array, Y: Array) -> list[quadrica.GrowthFit]:
    return [quadrica.fit_growth(t, y) for y in Y]


def rows() -> Iterator[Row]:
    cases = (
        ("3% noise", 0.03, 16, 100),
        ("10% noise", 0.1, 16, None),
        ("many unsaturated", 0.03, 30, None),
    )
    for name, noise, latest, target in cases:
        t, Y, truths = _plate(100_000, noise, latest)
        sample = list(zip(Y[:500], truths, strict=False))
        each, theirs = timed(lambda: [scipy_rss(t, y, truth) for y, truth in sample])  # noqa: B023
        if target:
            each = timed(lambda: [curve_fit(logistic, t, y, truth) for y, truth in sample])[0]  # noqa: B023
        each /= len(sample)
        calls = {f"batch, {name}": (partial(quadrica.fit_growth_batch, t, Y), len(Y), target)}
        if target:
            long = pd.DataFrame(
                {"t": np.tile(t, len(Y)), "y": Y.ravel(), "well": np.arange(Y.size) // 50}
            )
            calls["batch, long pandas table"] = (
                partial(quadrica.fit_growth_batch, long.t, long.y, groups=long.well),
                len(Y),
                None,
            )
            calls["single call"] = (
                partial(_one_by_one, t, Y[: len(sample)]),
                len(sample),
                5,
            )
        for job, (call, count, goal) in calls.items():
            seconds, fits = timed(call)
            rss = np.array([fits[i].rss for i in range(len(sample))])
            require(np.mean(rss <= np.array(theirs) * (1 + 1e-6)) > 0.995, job)
            yield Row(f"growth, a 50-point curve, {job}", seconds / count, "curve_fit", each, goal)
