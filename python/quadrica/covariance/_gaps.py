"""What the estimators with the option ``missing`` share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..base import Ellipsoid, ScatterEstimator
from ..base.checks import Data, Floats, InputTable, as_choice, as_table, finite_values
from ..base.rows import Job, rowwise


class WithGaps(ScatterEstimator):
    """With ``missing="model"``, it scores each row on the cells that it has."""

    missing: str

    def _models_gaps(self) -> bool:
        return as_choice(self.missing, "missing", ("raise", "model")) == "model"

    def _scores_gaps(self) -> bool:
        """Whether the fitted model takes new rows with gaps."""
        self.require_fit()
        return self._models_gaps()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "model"
        return tags

    @rowwise
    def mahalanobis(self, X: Data) -> Floats:
        """Each row's *squared* Mahalanobis distance, as in scikit-learn. With ``missing="model"``
        it is on the cells that the row has, and 0 if it has none."""
        if not self._scores_gaps():
            return super().mahalanobis(X)
        table = self.new_rows(X)
        with Job(table, self.n_jobs) as run:
            return _core.observed_squares(self.ellipsoid_.kernel, table.values, run)


def observed_squares(ellipsoid: Ellipsoid, X: Data, *, n_jobs: int | None = None) -> Floats:
    """Each row's squared distance on the cells that it has, for rows in memory."""
    table = ellipsoid.new_rows(X)
    with Job(table, n_jobs) as run:
        return _core.observed_squares(ellipsoid.kernel, table.values, run)


def gaps_by_row(names: tuple[str, ...] | None, X: Data) -> NDArray[np.intp]:
    """How many cells each row lacks, for rows in memory. An infinite cell is refused."""
    table = as_table(X, allow_no_rows=True)
    is_gap = np.isnan(table.values)
    if np.isinf(table.values).any():
        finite_values(InputTable(np.where(is_gap, 0, table.values), names))
    return np.count_nonzero(is_gap, axis=1)


def without_empty_rows(values: Floats) -> Floats:
    """The rows that have any cell. If none has, all are kept, for a kernel to name the fault."""
    has_cells = ~np.isnan(values).all(axis=1)
    return values[has_cells] if has_cells.any() else values
