"""Time as numbers or as dates. Dates become days since 1970, in UTC if they have a zone."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._input import Data, Floats, as_array

_DAY = 86_400_000_000


def _naive(moment: Any) -> Any:
    if moment != moment or moment is None:
        return None
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)


def as_times(t: Data, name: str = "t") -> tuple[Floats, bool]:
    """The times as numbers, of any shape, and whether they were dates. Durations become days."""
    values: NDArray[Any] = t if type(t) is np.ndarray else np.asarray(t)
    if values.dtype == object:
        first = next((cell for cell in values.flat if cell is not None and cell == cell), None)
        if isinstance(first, datetime.date | np.datetime64):
            cells = [_naive(cell) for cell in values.flat]
            values = np.array(cells, dtype="datetime64[us]").reshape(values.shape)
        elif isinstance(first, datetime.timedelta):
            values = values.astype("timedelta64[us]")
    if values.dtype.kind not in "Mm":
        return as_array(t, name).astype(np.float64, copy=False), False
    dated = values.dtype.kind == "M"
    ticks = values.astype("datetime64[us]" if dated else "timedelta64[us]").astype(np.int64)
    return np.where(np.isnat(values), np.nan, ticks / _DAY), dated


def like_times(t: Data, dated: bool) -> Floats:
    """Times of the same kind as those that were fitted."""
    times, are_dates = as_times(t)
    if are_dates != dated:
        kinds = ["numbers", "dates"]
        raise ValueError(f"the curve was fitted on {kinds[dated]}, but t holds {kinds[are_dates]}")
    return times


def as_dates(days: Any, dated: bool) -> Any:
    """Back to ``datetime64``, to the millisecond, if ``dated``. What is out of range is NaT."""
    if not dated:
        return days
    ticks = np.round(np.where(np.abs(days) < 1e8, days, np.nan) * (_DAY / 1000))
    dates = np.nan_to_num(ticks).astype(np.int64).astype("datetime64[ms]")
    return np.where(np.isnan(ticks), np.datetime64("NaT", "ms"), dates)[()]
