"""The table that says which columns drive a row's distance."""

from collections.abc import Callable

import numpy as np

from ..base import Table, formatting
from ..base.checks import Data, Floats


def explanation(
    residuals: Callable[[Floats], Floats],
    values: Floats,
    rows: Data,
    columns: list[str],
    row_names: Data | None,
) -> Table:
    """The ``residuals`` of the ``values`` at ``rows``, which are positions or a mask."""
    chosen = np.atleast_1d(np.arange(len(values))[rows])
    scores = residuals(values.take(chosen, axis=0))
    names, heading = formatting.named_rows(row_names, chosen, len(values))
    return Table.of_matrix(scores, names, columns, "" if row_names is None else heading)
