"""One growth curve."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..base import formatting
from ..base.checks import (
    ConvergenceWarning,
    Data,
    Floats,
    as_choice,
    as_number,
    as_vector,
    as_weights,
    warn,
)
from ..base.rows import Job
from ..base.saved import record
from ._arguments import Batch, Readings, Settings, as_level
from ._records import STATUSES, WITH_CURVE, from_saved, to_saved
from ._results import Results
from ._time import as_times, like_times

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEANINGS = {
    "unsaturated": "The data do not bound the capacity. The rate is that of exponential change.",
    "no_growth": "No curve fits significantly better than a constant.",
    "too_few_points": "There must be more readings than parameters, at as many distinct times.",
    "not_converged": "The solver ran out of steps.",
}


@record("growth-fit")
class GrowthFit(Results):
    """A fitted growth curve. Look at `status` first: without a fit, every parameter is NaN.

    Attributes
    ----------
    status : str
        "ok", "unsaturated", "no_growth", "too_few_points" or "not_converged"; for a curve in a
        batch, also "bad_input".
    message : str
        The status in words.
    t, y : arrays
        The readings as given, with dates as days since 1970.
    m_crossing, m_mean : float
        For Hotelling's method, ``m`` from the crossing of K/2 and from the mean over times.
    """

    t: Floats
    y: Floats
    sample_weight: Floats | None
    m_crossing = np.nan
    m_mean = np.nan
    _refusal = ""
    _covariance: _core.CurveCovariance | None = None

    @classmethod
    def _of(
        cls, readings: Readings, settings: Settings, dated: bool, m_times: Floats | None = None
    ) -> Self:
        self = cls()
        self.t, self.y, self.sample_weight = readings
        self._settings = settings
        self._dated = dated
        if settings.method == "hotelling":
            regression = _core.hotelling(readings, settings, m_times)
            self._records = regression["records"]
            self.m_crossing = regression["m_crossing"]
            self.m_mean = regression["m_mean"]
        else:
            fitted = _core.fit_growth(readings, settings)
            self._records = fitted["records"]
            self._covariance = fitted["covariance"]
        return self

    @property
    def _readings(self) -> Readings:
        return Readings(self.t, self.y, self.sample_weight)

    def _shown(self, by_curve: NDArray[Any]) -> Any:
        return by_curve[0]

    def __getstate__(self) -> dict[str, Any]:
        return {
            "readings": list(self._readings),
            "settings": self._settings._asdict(),
            "dated": self._dated,
            "numbers": to_saved(self._records),
            "covariance": None if self._covariance is None else self._covariance.to_parts(),
            "hotelling": [self.m_crossing, self.m_mean],
            "refusal": self._refusal,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        t, y, weights = state["readings"]
        self.t = as_vector(t, "t")
        self.y = as_vector(y, "y")
        self.sample_weight = as_weights(weights)
        settings = dict(state["settings"])
        if settings["baseline"] is None:
            settings["baseline"] = "fit"
        self._settings = Settings.of(**settings)
        self._dated = bool(state["dated"])
        self._records = from_saved(state["numbers"])
        parts = state.get("covariance")
        self._covariance = None if parts is None else _core.CurveCovariance.from_parts(parts)
        self.m_crossing, self.m_mean = (as_number(m, "m") for m in state["hotelling"])
        self._refusal = str(state["refusal"])
        if len(self.t) != len(self.y):
            raise ValueError("the fit's readings are damaged")

    @property
    def status(self) -> str:
        return STATUSES[self._get("status")]

    @property
    def message(self) -> str:
        weighted = self.status == "too_few_points" and self.sample_weight is not None
        advice = " Weights count as copies, so scale them to a mean of 1." * weighted
        return self._refusal or _MEANINGS.get(self.status, "") + advice

    def _profile(self, parameter: str, level: float) -> Floats:
        weights = None if self.sample_weight is None else self.sample_weight[None]
        batch = Batch(self.t[None], self.y[None], weights)
        with Job(None, 1) as run:
            return _core.growth_profile_intervals(batch, self._settings, parameter, level, run)

    def band(self, t: Data, kind: str = "confidence", level: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper limits at each of the times ``t``, by the delta method.

        A "confidence" band holds the true curve. A "prediction" band holds a new reading: for
        counts, the total in a repeat of the whole series.
        """
        kind = as_choice(kind, "kind", ("confidence", "prediction"))
        if self._settings.method == "hotelling":
            raise ValueError("Hotelling's method gives no bands; use method='mle'")
        times = like_times(t, self._dated)
        level = as_level(level)
        if self._covariance is None and self.status in WITH_CURVE:
            # Files of format 1 hold the readings, and not the covariance.
            self._covariance = _core.fit_growth(self._readings, self._settings)["covariance"]
        limits = _core.growth_band(
            self._records, self._covariance, self._settings, times.ravel(), kind, level
        )
        low, high = limits.T.copy().reshape(2, *times.shape)
        return low, high

    def summary(self) -> str:
        """The status, and each parameter with its standard error and 95% interval."""
        settings = self._settings
        is_regression = settings.method == "hotelling"
        how = "Hotelling's regression" if is_regression else f"{settings.noise} noise"
        lines = [
            f"{settings.model.capitalize()} growth, {how}: {self.status}. {self.message}".strip(),
            f"{self.n_points} readings used, {self.n_missing} missing",
        ]
        if self.status in WITH_CURVE:
            ends = self.confint()
            rows = ([n, getattr(self, n), self.stderr[n], *ends[n]] for n in self._names)
            lines.append(formatting.table(["", "estimate", "stderr", "95% from", "to"], rows))
            derived = ["lag", "doubling_time", "rss", "aicc", "m_crossing", "m_mean"]
            pairs = [(name, float(getattr(self, name))) for name in derived]
            lines.append(
                formatting.facts("", [pair for pair in pairs if not np.isnan(pair[1])])[1:]
            )
            baseline = _core.better_baseline(self._records, self._readings, settings)
            if baseline is not None:
                lines.append(f'A baseline of {baseline:.3g} fits far better: try baseline="fit".')
        return "\n".join(lines)

    def __repr__(self) -> str:
        return (
            f"GrowthFit(status={self.status!r}, capacity={self.capacity:.6g}, rate={self.rate:.6g})"
        )

    def plot(
        self, ax: "Axes | None" = None, *, until: Data | None = None, level: float = 0.95
    ) -> "Axes":
        """Draw the readings, the curve and its bands, with a forecast up to the time ``until``.

        By default the forecast runs on by a quarter of the data's span.
        """
        from ._plots import draw_fit

        return draw_fit(self, ax, until, level)

    def plot_hotelling(self, ax: "Axes | None" = None) -> "Axes":
        """Draw relative growth against level. For a logistic it is a line from a down to K."""
        from ._plots import draw_hotelling

        return draw_hotelling(self, ax)


def fit_growth(
    t: Data,
    y: Data,
    *,
    model: str = "logistic",
    method: str = "mle",
    noise: str = "additive",
    capacity: float | None = None,
    baseline: float | str = 0.0,
    sample_weight: Data | None = None,
    m_times: Data | None = None,
) -> GrowthFit:
    """Fit ``y = baseline + K / (1 + m e^(-at))``, or a relative of it, with no starting values.

    Parameters
    ----------
    t : numbers, dates or datetimes, of shape (m,)
        In any order, and repeats are allowed.
    y : array of shape (m,)
        Rising or falling. Missing values are skipped and counted.
    model : {"logistic", "gompertz", "richards"}
    method : {"mle", "hotelling"}
        Maximum likelihood, or Hotelling's regression of relative growth on ``y``, which is biased.
    noise : {"additive", "multiplicative", "counts"}
        A constant variance in ``y``; in its logarithm; or cumulative counts, which are fitted by
        their increments and may be overdispersed.
    capacity : float, optional
        K, if it is known.
    baseline : float or "fit"
    sample_weight : array of shape (m,), optional
        A weight of 3 equals three copies of the reading.
    m_times : times, optional
        For Hotelling's method, those over which ``m_mean`` is taken; by default all with ``y < K``.

    Examples
    --------
    >>> years = np.arange(2000, 2021)
    >>> fit_growth(years, 100 / (1 + np.exp(-0.5 * (years - 2010))))
    GrowthFit(status='ok', capacity=100, rate=0.5)
    >>> fit_growth(years, np.exp(0.3 * (years - 2000)))
    GrowthFit(status='unsaturated', capacity=inf, rate=0.3)
    """
    settings = Settings.of(model, method, noise, capacity, baseline)
    times, dated = as_times(t)
    if times.ndim != 1:
        raise ValueError(f"t must be 1-D, but has the shape {times.shape}")
    weights = as_weights(sample_weight)
    chosen = None if m_times is None else like_times(m_times, dated).ravel()
    # Copies, because intervals read them again later.
    weights = None if weights is None else weights.copy()
    readings = Readings(times.copy(), as_vector(y, "y").copy(), weights)
    fit = GrowthFit._of(readings, settings, dated, chosen)
    if fit.status == "not_converged":
        warn("The growth curve did not converge, so its parameters are NaN.", ConvergenceWarning)
    return fit
