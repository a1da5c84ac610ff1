"""The distinct values in a column of labels or groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._runtime import Job
from .missing import revealed


def as_cells(labels: Any) -> NDArray[Any]:
    """As an array. NumPy alone would turn a missing label in a list of text into the text "nan"."""
    labels = revealed(labels)
    values = np.asarray(labels)
    if values.dtype.kind == "U" and isinstance(labels, list | tuple):
        cells = np.asarray(labels, dtype=object)
        return values if first_missing(cells.ravel()) is None else cells
    return values


def distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct values in order of first appearance, and each one's position among them."""
    if values.dtype.hasobject or values.dtype.kind == "T":
        cells = values.tolist()
        position = {label: code for code, label in enumerate(dict.fromkeys(cells))}
        found = np.fromiter(position, object, len(position))
        return found, np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))
    with Job(None, None) as run:
        cells = np.ascontiguousarray(values).view(np.uint8)
        groups = _core.group_items(cells, values.itemsize, run)
    return values[groups["first"]], groups["of_row"].view(np.intp)


def first_missing(values: NDArray[Any]) -> int | None:
    """The position of the first None, NaN, NaT or NA, if there is one."""
    for at, value in enumerate(values if values.dtype.kind not in "iubUS" else []):
        # pandas' NA is the one value whose comparison is not a boolean.
        same = value == value
        if value is None or not isinstance(same, bool | np.bool_) or not same:
            return at
    return None


def check_groups(names: NDArray[Any], codes: NDArray[np.intp]) -> None:
    """Refuse a missing group, naming its row. ``names`` and ``codes`` are from `distinct`."""
    if (missing := first_missing(names)) is not None:
        raise ValueError(f"groups holds {names[missing]} at row {np.argmax(codes == missing)}")
