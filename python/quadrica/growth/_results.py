"""What one growth fit and a batch of them share: records, read by name."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..base.checks import Data, Floats, as_array
from ._arguments import Settings, as_level
from ._records import PARAMETERS, Records
from ._time import as_dates, like_times


class _OnDemand(Mapping[str, Any]):
    """A mapping that works each value out when it is first asked for."""

    def __init__(self, names: list[str], find: Callable[[str], Any]) -> None:
        self._names = names
        self._find = find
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


def _field(name: str, doc: str) -> Any:
    return property(lambda self: self._get(name), doc=doc)


class Results:
    """Each attribute is a number for one fit, and an array for a batch."""

    _records: Records
    _settings: Settings
    _dated: bool

    def _shown(self, by_curve: NDArray[Any]) -> Any:
        """What the user sees of an array whose first axis is the curves'."""
        raise NotImplementedError

    def _profile(self, parameter: str, level: float) -> Floats:
        """Both ends of the profile-likelihood interval, one curve a row."""
        raise NotImplementedError

    def _get(self, field: str) -> Any:
        return self._shown(self._records[field])

    def _derived(self, quantity: str) -> Any:
        return self._shown(_core.growth_derived(self._records, self._settings, quantity))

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
        return self._get("used").copy()

    @property
    def n_missing(self) -> Any:
        """The readings skipped because ``y`` was missing."""
        return self._get("missing").copy()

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
        return _OnDemand(self._names, lambda name: self._get(f"{name}_stderr"))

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
        level = as_level(level)

        def find(name: str) -> Any:
            if self._settings.method == "hotelling":
                ends = _core.growth_wald_intervals(self._records, self._settings, name, level)
            else:
                ends = self._profile(name, level)
            ends = as_dates(self._shown(ends), self._dated and name == "midpoint")
            return tuple(ends) if ends.ndim == 1 else ends

        return _OnDemand(self._names, find)

    @property
    def capacity_lower(self) -> Any:
        """The lower end of K's 95% interval: all that unsaturated data say of it."""
        return np.asarray(self.confint()["capacity"])[..., 0][()]

    @property
    def m(self) -> Any:
        """The constant in ``K (1 + m e^(-at))^(-1/ν)``, or ``K exp(-m e^(-at))``, for time counted
        from `origin`."""
        return self._derived("m")

    def time_to(self, fraction: Data) -> Any:
        """The time at which the curve is at each fraction of K; for a batch, one row a curve."""
        shares = as_array(fraction, "fraction").astype(np.float64)
        if not ((shares > 0) & (shares < 1)).all():
            raise ValueError(f"fraction must be between 0 and 1, got {fraction}")
        times = _core.growth_times_to(self._records, self._settings, shares.ravel())
        by_curve = times.reshape(len(self._records), *shares.shape)
        return as_dates(self._shown(by_curve), self._dated)

    @property
    def lag(self) -> Any:
        """The time from `origin` until the steepest tangent leaves the starting level."""
        return self._derived("lag")

    @property
    def doubling_time(self) -> Any:
        """The time to double far below K, or for a falling curve to halve. Gompertz's has none."""
        return self._derived("doubling_time")

    def predict(self, t: Data) -> Any:
        """The curve at the times ``t``; for a batch, one row a curve. NaN if there is no fit."""
        times = like_times(t, self._dated)
        values = _core.growth_values(self._records, times.ravel())
        return self._shown(values.reshape(len(self._records), *times.shape))
