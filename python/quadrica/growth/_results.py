"""What one growth fit and a batch of them share: rows of numbers, read by name."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..base.checks import Data, Floats, as_array, as_choice, as_number
from ._time import as_dates, like_times

MODELS = ("logistic", "gompertz", "richards")
NOISES = ("additive", "multiplicative", "counts")
STATUSES = ("ok", "unsaturated", "no_growth", "too_few_points", "not_converged", "bad_input")
PARAMETERS = ("capacity", "rate", "midpoint", "baseline", "shape")
FIELDS = {name: at for at, name in enumerate(_core.GROWTH_FIELDS)}


class Settings(NamedTuple):
    model: str
    method: str
    noise: str
    capacity: float | None
    baseline: float | None

    @classmethod
    def of(
        cls, model: str, method: str, noise: str, capacity: object, baseline: object
    ) -> "Settings":
        if isinstance(baseline, str):
            as_choice(baseline, "baseline", ["fit"])
        return cls(
            as_choice(model, "model", MODELS),
            as_choice(method, "method", ("mle", "hotelling")),
            as_choice(noise, "noise", NOISES),
            None if capacity is None else as_number(capacity, "capacity"),
            None if isinstance(baseline, str) else as_number(baseline, "baseline"),
        )

    @property
    def choices(self) -> tuple[int, int, float | None, float | None]:
        return MODELS.index(self.model), NOISES.index(self.noise), self.capacity, self.baseline


class _OnDemand(Mapping[str, Any]):
    """A mapping that works each value out when it is first asked for."""

    def __init__(self, names: list[str], find: Callable[[str], Any]) -> None:
        self._names, self._find = names, find
        self._found: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._found:
            if name not in PARAMETERS:
                raise KeyError(name)
            self._found[name] = self._find(name)
        return self._found[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))


def t_quantile(level: float, freedom: Any) -> Any:
    from scipy.special import stdtrit

    if not 0 < as_number(level, "level") < 1:
        raise ValueError(f"level must be between 0 and 1, got {level}")
    return -stdtrit(freedom, (1 - level) / 2)


def _field(name: str, doc: str) -> Any:
    return property(lambda self: self._get(name), doc=doc)


class Results:
    """Each attribute is a number for one fit, and an array for a batch."""

    _rows: Floats
    _settings: Settings
    _dated: bool

    def _get(self, name: str) -> Any:
        return self._rows[..., FIELDS[name]][()]

    def _profile(self, parameter: int, level: float) -> Floats:
        raise NotImplementedError

    capacity = _field("capacity", "K, the height of the plateau above the baseline.")
    rate = _field("rate", "a; per day with dates, and negative for a falling curve.")
    baseline = _field("baseline", "The level that the curve rises from.")
    shape = _field("shape", "Richards's ν: 1 for the logistic, 0 for Gompertz's curve.")
    rss = _field("rss", "The residual sum of squares: of logarithms, or the deviance, by noise.")
    aicc = _field("aicc", "Akaike's corrected criterion. Of two models, prefer the lower.")
    sigma = _field("sigma", "The standard deviation of a reading, its logarithm, or a count of 1.")

    @property
    def n_points(self) -> Any:
        """The readings used."""
        return np.nan_to_num(self._get("used")).astype(np.int64)

    @property
    def n_missing(self) -> Any:
        """The readings skipped because ``y`` was missing."""
        return np.nan_to_num(self._get("missing")).astype(np.int64)

    @property
    def origin(self) -> Any:
        """The first time, from which `m` and `lag` count."""
        return as_dates(self._get("origin"), self._dated)

    @property
    def midpoint(self) -> Any:
        """The time at which the curve is at K/2."""
        return as_dates(self._get("midpoint"), self._dated)

    @property
    def _names(self) -> list[str]:
        extra = {
            "baseline": self._settings.baseline is None,
            "shape": self._settings.model == "richards",
        }
        return [name for name in PARAMETERS if extra.get(name, True)]

    @property
    def stderr(self) -> Mapping[str, Any]:
        """Standard errors by parameter name. The midpoint's is in days if the times are dates."""
        return _OnDemand(self._names, lambda name: self._get(f"stderr {name}"))

    def _columns(self) -> dict[str, Any]:
        """What a table of curves shows of each, after its status."""
        derived = ["lag", "doubling_time", "rss", "aicc", "n_points", "n_missing"]
        return {
            **{name: getattr(self, name) for name in self._names},
            **{f"{name}_stderr": values for name, values in self.stderr.items()},
            **{name: getattr(self, name) for name in derived},
        }

    def confint(self, level: float = 0.95) -> Mapping[str, Any]:
        """Profile-likelihood intervals by parameter name, each computed when it is looked up.

        An end that the data do not bound is infinite. Hotelling's method has only the regression's
        symmetric intervals.
        """
        reach = t_quantile(level, self._get("freedom"))

        def find(name: str) -> Any:
            if self._settings.method == "hotelling":
                half = reach * self.stderr[name]
                ends = np.stack([self._get(name) - half, self._get(name) + half], axis=-1)
            else:
                ends = self._profile(PARAMETERS.index(name), float(level))
            ends = as_dates(ends, self._dated and name == "midpoint")
            return tuple(ends) if ends.ndim == 1 else ends

        return _OnDemand(self._names, find)

    @property
    def capacity_lower(self) -> Any:
        """The lower end of K's 95% interval: all that unsaturated data say of it."""
        return np.asarray(self.confint()["capacity"])[..., 0][()]

    def _log_odds(self, fraction: Any) -> Any:
        """``ln(m e^(-at))`` where the curve is at this fraction of K."""
        shape, fall = self.shape, -np.log(fraction)
        return shape * fall + np.log(np.where(shape == 0, fall, -np.expm1(-shape * fall)))

    def _time_at(self, log_odds: Any) -> Any:
        return self._get("midpoint") + (self._log_odds(0.5) - log_odds) / self.rate

    @property
    def m(self) -> Any:
        """The constant in ``K (1 + m e^(-at))^(-1/ν)``, or ``K exp(-m e^(-at))``, for time counted
        from `origin`."""
        with np.errstate(over="ignore"):
            lead = self._get("midpoint") - self._get("origin")
            return np.exp(self._log_odds(0.5) + self.rate * lead)

    def time_to(self, fraction: Data) -> Any:
        """The time at which the curve is at each fraction of K; for a batch, one row a curve."""
        shares = as_array(fraction, "fraction").astype(np.float64)
        if not ((shares > 0) & (shares < 1)).all():
            raise ValueError(f"fraction must be between 0 and 1, got {fraction}")
        # The curves' axis is last while it broadcasts.
        by_curve = shares.reshape(shares.shape + (1,) * (self._rows.ndim - 1))
        times = self._time_at(self._log_odds(by_curve))
        return as_dates(np.moveaxis(times, -1, 0) if self._rows.ndim > 1 else times, self._dated)

    @property
    def lag(self) -> Any:
        """The time from `origin` until the steepest tangent leaves the starting level."""
        shape = np.maximum(self.shape, 1e-300)
        steepest = self._time_at(np.log(np.where(self.shape == 0, 1, shape)))
        # That tangent takes (1 + ν)/a to rise from the baseline. Falling, it starts from K.
        span = (1 + shape) / np.abs(self.rate)
        before = np.where(self.rate > 0, 1, np.expm1(np.log1p(shape) / shape))
        return steepest - span * before - self._get("origin")

    @property
    def doubling_time(self) -> Any:
        """The time to double far below K, or for a falling curve to halve. Gompertz's has none."""
        shape = np.where(np.isinf(self.capacity), 1, np.where(self.shape == 0, np.nan, self.shape))
        return np.log(2) * shape / np.abs(self.rate)

    def predict(self, t: Data) -> Any:
        """The curve at the times ``t``; for a batch, one row a curve. NaN if there is no fit."""
        times = like_times(t, self._dated)
        values = _core.growth_values(np.atleast_2d(self._rows), times.ravel())
        return values.reshape(self._rows.shape[:-1] + times.shape)[()]
