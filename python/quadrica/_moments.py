"""Weights, means and scatters by class: what most fits keep of their rows."""

from typing import Any, Literal, Self, TypeAlias

from . import _core
from ._input import Floats, Table
from ._labels import Labels
from ._records import record
from ._runtime import Job

#: Each class's scatter, only their sum, or only their diagonals.
Keep: TypeAlias = Literal["classes", "pooled", "variances"]


@record("moments")
class Moments:
    """The moments of the rows seen so far. ``partial_fit`` merges new rows into them."""

    def __init__(self, summary: _core.Summary) -> None:
        self._summary = summary

    @classmethod
    def _of(
        cls,
        table: Table,
        labels: Labels | None,
        weights: Floats | None,
        keep: Keep,
        n_jobs: int | None,
    ) -> Self:
        codes, count = (None, 1) if labels is None else (labels.codes, len(labels.classes))
        with Job(table, n_jobs) as run:
            return cls(_core.Summary((table.values, codes, weights), count, keep, run))

    def _merged(self, other: Self, keep: Keep) -> Self:
        return type(self)(self._summary.merged(other._summary, keep == "pooled"))

    @property
    def weights(self) -> Floats:
        """The total weight of each class."""
        return self._summary.weights()

    @property
    def means(self) -> Floats:
        """The mean of each class, of shape (classes, n)."""
        return self._summary.means()

    def __getstate__(self) -> dict[str, Any]:
        return dict(zip(("units", "classes"), self._summary.to_parts(), strict=True))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._summary = _core.Summary.from_parts(state["units"], state["classes"])

    def __repr__(self) -> str:
        return f"Moments(weights={self.weights.tolist()})"
