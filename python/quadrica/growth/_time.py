"""Time as numbers or as dates. Dates become days since 1970, in UTC if they have a zone."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.checks import Data, Floats, as_array, refuse_lazy, to_numpy

#: The ticks in a day, by NumPy's names for them.
_A_DAY = {
    unit: 86_400 * 1000.0**power
    for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])
}


def _is_missing(cell: Any) -> bool:
    # pandas's NA is neither equal nor unequal to itself.
    same = cell == cell
    return cell is None or not (isinstance(same, bool | np.bool_) and same)


def _from_objects(cells: NDArray[Any], name: str) -> NDArray[Any]:
    """Dates or durations in NumPy's types, if the first cell that is not missing is one."""
    first = next((cell for cell in cells.flat if not _is_missing(cell)), None)
    dated = isinstance(first, datetime.date | np.datetime64)
    if not dated and not isinstance(first, datetime.timedelta):
        return cells
    kind = datetime.date | np.datetime64 if dated else datetime.timedelta | np.timedelta64

    def plain(at: int, cell: Any) -> Any:
        if _is_missing(cell):
            return None
        if not isinstance(cell, kind):
            raise ValueError(f"{name} holds {cell!r} at position {at}, among times like {first}")
        moment: Any = cell
        zoned = getattr(moment, "tzinfo", None) is not None
        return moment.astimezone(datetime.UTC).replace(tzinfo=None) if zoned else moment

    plains = [plain(at, cell) for at, cell in enumerate(cells.flat)]
    return np.array(plains, "datetime64[us]" if dated else "timedelta64[us]").reshape(cells.shape)


def as_times(t: Data, name: str = "t") -> tuple[Floats, bool]:
    """The times as numbers, of any shape, and whether they were dates. Durations become days."""
    refuse_lazy(t, name)
    try:
        values: NDArray[Any] = to_numpy(t)
    except ValueError:
        # This says where it is ragged.
        values = as_array(t, name)
    if values.dtype == object:
        values = _from_objects(values, name)
    if values.dtype.kind not in "Mm":
        return as_array(t, name).astype(np.float64, copy=False), False
    # Counted in their own unit, times neither overflow nor lose their last digits.
    kind = values.dtype.kind
    unit, multiple = np.datetime_data(values.dtype)
    if unit not in _A_DAY:
        unit = "s"
        multiple = 1
        values = values.astype(f"{kind}8[s]")
    days = values.astype(np.int64) / (_A_DAY[unit] / multiple)
    return np.where(np.isnat(values), np.nan, days), kind == "M"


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
    ticks = np.round(np.where(np.abs(days) < 1e8, days, np.nan) * _A_DAY["ms"])
    dates = np.nan_to_num(ticks).astype(np.int64).astype("datetime64[ms]")
    return np.where(np.isnan(ticks), np.datetime64("NaT", "ms"), dates)[()]
