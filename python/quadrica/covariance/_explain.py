"""The table that says which columns drive a row's distance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..base import Table, formatting
from ..base.checks import Data, Floats


def explanation(
    model: Any,
    residuals: Callable[[Floats], Floats],
    X: Data,
    rows: Data | None,
    row_names: Data | None,
) -> Table:
    """The ``residuals`` of the rows of ``X`` at ``rows``, or of those that ``model`` flags."""
    values = model.new_rows(X).values
    chosen = np.arange(len(values))[model.predict(values) < 0 if rows is None else rows]
    chosen = np.atleast_1d(chosen)
    scores = residuals(values.take(chosen, axis=0))
    names, heading = formatting.named_rows(row_names, chosen, len(values))
    return Table.of_matrix(
        scores, names, model.column_names(), "" if row_names is None else heading
    )
