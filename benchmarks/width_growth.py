"""The width benchmark's growth curves, beside SciPy given the true parameters to start from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import quadrica
from scipy import optimize, special

from tests.support.curves import logistic
from tests.support.datasets import Array

from .width_cases import Case
from .width_contest import Contest, Method, Operation

Curve = Callable[..., Array]


def _gompertz(t: Array, capacity: float, rate: float, midpoint: float) -> Array:
    return capacity * np.exp(-np.log(2) * np.exp(-rate * (t - midpoint)))


def _richards(t: Array, capacity: float, rate: float, midpoint: float, shape: float) -> Array:
    return capacity * (1 + (2**shape - 1) * np.exp(-rate * (t - midpoint))) ** (-1 / shape)


def _one(case: Case, curve: Curve = logistic, *shape: float) -> tuple[Any, Any, Array]:
    """One curve, with a reading for each of the case's rows."""
    t, Y, truths = replace(case, m=1, n=case.m).curves(curve, *shape)
    return case.given(t), case.given(Y[0]), truths[0]


def _near(ours: Any, theirs: Any) -> bool:
    """As near as SciPy's default tolerance allows."""
    return np.allclose(ours, theirs, rtol=2e-3)


def _single(curve: Curve, *shape: float, rust: bool = False, **options: Any) -> Operation:
    def contest(case: Case) -> Contest:
        t, y, truth = _one(case, curve, *shape)
        return Contest(
            partial(quadrica.fit_growth, t, y, **options),
            {"curve_fit": partial(optimize.curve_fit, curve, t, y, truth)},
            lambda fit, theirs: _near(fit.capacity, theirs[0][0]),
            (lambda fit: fit.capacity) if rust else None,
        )

    return contest


def _multiplicative(case: Case) -> Contest:
    t, y, truth = _one(case)
    return Contest(
        partial(quadrica.fit_growth, t, y, noise="multiplicative"),
        {
            "curve_fit": lambda: optimize.curve_fit(
                lambda *p: np.log(logistic(*p)), t, np.log(y), truth
            )
        },
        lambda fit, theirs: _near(fit.capacity, theirs[0][0]),
    )


def _counts(case: Case) -> Contest:
    t, _, truth = _one(case)
    truth = truth * [100, 1, 1]
    new = np.random.default_rng(0).poisson(np.diff(logistic(t, *truth), prepend=0))

    def deviances(parameters: Array) -> Array:
        mean = np.diff(logistic(t, *parameters), prepend=0)
        return np.sign(new - mean) * np.sqrt(2 * np.abs(special.kl_div(new, mean)))

    return Contest(
        partial(quadrica.fit_growth, t, np.cumsum(new), noise="counts"),
        {"leastsq": partial(optimize.leastsq, deviances, truth, full_output=True)},
        lambda fit, theirs: _near(fit.capacity, theirs[0][0]),
    )


def _hotelling(case: Case) -> Contest:
    t, _, truth = _one(case)
    y = logistic(t, *truth)
    return Contest(
        partial(quadrica.fit_growth, t, y, method="hotelling"),
        {"polyfit": lambda: np.polyfit(y[:-1], np.diff(y) / y[:-1] / np.diff(t), 1, cov=True)[0]},
        lambda fit, line: _near([fit.rate, fit.capacity], [line[1], -line[1] / line[0]]),
    )


def _estimator(case: Case) -> Contest:
    t, y, truth = _one(case)
    return Contest(
        partial(quadrica.GrowthCurve().fit, case.given(np.asarray(t)[:, None]), y),
        {"curve_fit": partial(optimize.curve_fit, logistic, t, y, truth)},
        lambda model, theirs: _near(model.predict(np.asarray(t)[:, None]), logistic(t, *theirs[0])),
    )


def _predict(case: Case) -> Contest:
    t, y, truth = _one(case)
    found = optimize.curve_fit(logistic, t, y, truth)[0]
    peers = {"NumPy": partial(logistic, t, *found)}
    return Contest(partial(quadrica.fit_growth(t, y).predict, t), peers, _near)


def _time_to(case: Case) -> Contest:
    t, y, truth = _one(case)
    _, rate, midpoint = optimize.curve_fit(logistic, t, y, truth)[0]
    peers = {"SciPy logit": lambda: midpoint + special.logit(0.9) / rate}
    return Contest(partial(quadrica.fit_growth(t, y).time_to, 0.9), peers, _near)


def _band(case: Case) -> Contest:
    t, y, truth = _one(case)
    (capacity, rate, midpoint), covariance = optimize.curve_fit(logistic, t, y, truth)

    def delta_method() -> tuple[Array, Array]:
        share = logistic(t, 1, rate, midpoint)
        slope = capacity * share * (1 - share)
        J = np.column_stack([share, slope * (t - midpoint), -slope * rate])
        half = special.stdtrit(len(t) - 3, 0.975) * np.sqrt((J @ covariance * J).sum(axis=1))
        return capacity * share - half, capacity * share + half

    return Contest(partial(quadrica.fit_growth(t, y).band, t), {"NumPy": delta_method}, _near)


def _interval(case: Case) -> Contest:
    t, y, truth = _one(case)
    fit = quadrica.fit_growth(t, y)
    limit = fit.rss * (1 + special.fdtri(1, len(t) - 3, 0.95) / (len(t) - 3))

    def excess(capacity: float) -> float:
        found = optimize.leastsq(lambda p: y - logistic(t, capacity, *p), truth[1:])[0]
        return np.square(y - logistic(t, capacity, *found)).sum() - limit

    def profile() -> list[float]:
        far = fit.capacity + np.array([-6, 6]) * fit.stderr["capacity"]
        return [optimize.brentq(excess, fit.capacity, end, rtol=1e-6) for end in far]

    return Contest(lambda: fit.confint()["capacity"], {"leastsq and brentq": profile}, _near)


def _batch(case: Case, long: bool = False) -> Contest:
    t, Y, truths = case.curves(logistic)
    given = case.given(Y)

    def loop() -> list[float]:
        pairs = zip(np.asarray(given), truths, strict=True)
        return [optimize.curve_fit(logistic, t, y, truth)[0][0] for y, truth in pairs]

    ours = partial(quadrica.fit_growth_batch, t, given)
    if long:
        groups = np.repeat([f"well {i:05}" for i in range(case.m)], case.n)
        ours = partial(quadrica.fit_growth_batch, np.tile(t, case.m), Y.ravel(), groups=groups)
    return Contest(
        ours,
        {"curve_fit": loop},
        lambda fits, theirs: _near(fits.capacity, theirs),
        None if long else lambda fits: fits.capacity,
    )


def readings(case: Case) -> Array:
    """A growth case as one table: the times, and then each curve."""
    t, Y, _ = (replace(case, m=1, n=case.m) if case.n == 1 else case).curves(logistic)
    return np.vstack([t, Y])


SINGLE = (12, 1), (73, 1)
METHODS = [
    Method(
        "growth",
        SINGLE,
        {"logistic": _single(logistic, rust=True)},
        {
            "gompertz": _single(_gompertz, model="gompertz"),
            "richards": _single(_richards, 1.5, model="richards"),
            "multiplicative": _multiplicative,
            "counts": _counts,
            "hotelling": _hotelling,
            "predict": _predict,
            "time_to": _time_to,
            "band": _band,
            "confint": _interval,
        },
    ),
    Method("growth estimator", SINGLE, {"fit": _estimator}),
    Method(
        "growth",
        ((4, 37), (384, 37)),
        {"batch": _batch},
        {"batch by string labels": partial(_batch, long=True)},
    ),
]
