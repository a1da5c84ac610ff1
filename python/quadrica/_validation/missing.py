"""Conversion to NumPy that keeps missing values missing.

``np.asarray`` drops a mask and reads what lay under it. It also turns the nulls of a chunked Arrow
categorical into its last category.
"""

import sys
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_numpy(data: Any) -> NDArray[Any]:
    """``data`` as a plain array, with NaN, NaT or None for each masked or null cell."""
    return data if type(data) is np.ndarray else np.asarray(revealed(data))


def revealed(data: Any) -> Any:
    """``data``, or the same cells in a form whose missing values ``np.asarray`` keeps."""
    if isinstance(data, list | tuple):
        return [_revealed_item(item) for item in data] if _may_hide_cells(data) else data
    if isinstance(data, np.ma.MaskedArray):
        return _filled(data)
    return _from_arrow(data) if _is_arrow(type(data)) else data


def with_none_for_missing(cells: NDArray[Any], kinds: set[type]) -> NDArray[Any]:
    """Objects of these ``kinds``, with None for pandas' ``NA`` and for NumPy's ``masked``."""
    markers = {kind for kind in kinds if kind.__name__ in ("NAType", "MaskedConstant")}
    if not markers:
        return cells
    is_missing = np.reshape([type(cell) in markers for cell in cells.flat], cells.shape)
    return np.where(is_missing, np.array(None), cells)


def as_arrow_table(data: Any) -> Any:
    """An Arrow record batch as a table, without a copy. Anything else is left as it is."""
    arrow = sys.modules.get("pyarrow")
    if arrow is not None and isinstance(data, arrow.RecordBatch):
        return arrow.Table.from_batches([data])
    return data


def _is_arrow(kind: type) -> bool:
    return kind.__module__.startswith("pyarrow")


def _may_hide_cells(items: list[Any] | tuple[Any, ...]) -> bool:
    """Looks at the types of a list's items, and of their cells if the items are lists too."""
    kinds = set(map(type, items))
    if kinds <= {list, tuple}:
        kinds = set(map(type, chain.from_iterable(items)))
    return any(
        issubclass(kind, np.ma.MaskedArray | list | tuple) or _is_arrow(kind) for kind in kinds
    )


def _revealed_item(item: Any) -> Any:
    return None if item is np.ma.masked else revealed(item)


def _filled(masked: Any) -> NDArray[Any]:
    values = np.asarray(masked)
    if not np.ma.is_masked(masked):
        return values
    if values.dtype.kind in "biufc":
        return np.where(masked.mask, np.nan, values)
    if values.dtype.kind in "Mm":
        return np.where(masked.mask, np.array("NaT", values.dtype), values)
    return np.where(masked.mask, np.array(None), values.astype(object))


def _from_arrow(data: Any) -> Any:
    import pyarrow as pa

    if isinstance(data, pa.Table | pa.RecordBatch) and data.num_columns:
        return np.column_stack([to_numpy(column) for column in data.columns])
    if isinstance(data, pa.Array | pa.ChunkedArray) and pa.types.is_dictionary(data.type):
        return data.cast(data.type.value_type)
    return data.as_py() if isinstance(data, pa.Scalar) else data
