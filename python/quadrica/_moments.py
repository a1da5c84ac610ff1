"""Weights, means and scatters by class: what most fits keep of their rows."""

from collections.abc import Iterable
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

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

    def _arranged(self, places: Iterable[int | None]) -> Self:
        """The classes at these places, with None for one that has no rows."""
        units, classes = self._summary.to_parts()
        zeros, root = [0.0] * len(units), np.empty((len(units), 0))
        empty = {"weight": 0, "origin": zeros, "offset": zeros, "form": "root", "scatter": root}
        chosen = [empty if at is None else classes[at] for at in places]
        return type(self)(_core.Summary.from_parts(units, chosen))

    def _for_classes(self, own: NDArray[Any], wanted: NDArray[Any]) -> Self:
        """From one entry for each of ``own`` to one for each of ``wanted``, which include those."""
        places = {label: at for at, label in enumerate(own.tolist())}
        return self._arranged(map(places.get, wanted.tolist()))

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
