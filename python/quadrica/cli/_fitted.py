"""One fitted model, or one for each group of rows, behind one interface."""

import sys
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .. import _tasks
from ._inputs import Inputs
from ._json import attributes


class Part(NamedTuple):
    """A model and the rows that it was fitted on."""

    title: str
    model: Any
    X: Any
    y: Any


def _summary(model: Any) -> str:
    return model.summary() if hasattr(model, "summary") else repr(model)


class Whole:
    def __init__(self, model: Any, inputs: Inputs) -> None:
        model.fit(*((inputs.X,) if inputs.y is None else (inputs.X, inputs.y)))
        self.model, self.parts = model, [Part("", model, inputs.X, inputs.y)]
        self.refused: dict[Any, str] = {}

    def summary(self) -> str:
        return _summary(self.model)

    def attributes(self) -> dict[Any, Any]:
        return attributes(self.model)


class Grouped:
    """A group that is refused stops nothing."""

    def __init__(self, model: Any, inputs: Inputs) -> None:
        from sklearn.base import clone

        self.model: dict[Any, Any] = {}
        self.parts: list[Part] = []
        self.refused: dict[Any, str] = {}
        for group, rows in _rows_of(inputs.groups).items():
            X, y = inputs.X[rows], inputs.y[rows]
            try:
                self.model[group] = clone(model).fit(X, y)
                self.parts.append(Part(str(group), self.model[group], X, y))
            except ValueError as error:
                self.refused[group] = str(error)
        if not self.model:
            raise ValueError(next(iter(self.refused.values())))

    def summary(self) -> str:
        fitted = [f"Group {group}\n{_summary(one)}" for group, one in self.model.items()]
        refused = [f"Group {group} was not fitted: {why}" for group, why in self.refused.items()]
        return "\n\n".join(fitted + refused)

    def attributes(self) -> dict[Any, Any]:
        return {group: attributes(one) for group, one in self.model.items()}


def _rows_of(groups: Any) -> dict[Any, Any]:
    rows = (
        groups.alias("group")
        .to_frame()
        .with_row_index()
        .group_by("group", maintain_order=True)
        .agg("index")
    )
    return {group: np.array(index) for group, index in rows.iter_rows()}


def results(
    task: str, model: Any, X: Any, groups: pl.Series | None, training: bool
) -> dict[str, Any]:
    if groups is None:
        return _tasks.results(task, model, X, training=training)
    fitted, known = np.full(len(X), np.nan), {str(group): one for group, one in model.items()}
    for group, rows in _rows_of(groups).items():
        if str(group) in known:
            fitted[rows] = known[str(group)].predict(X[rows])
        elif not training:
            print(f"warning: the model has no curve for the group {group!r}", file=sys.stderr)
    return {"fitted": fitted}
