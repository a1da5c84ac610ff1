"""What a front end asks of an estimator, by its method's task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from ._input import Data

#: Columns by name, each with one value a row.
Results: TypeAlias = Mapping[str, Data]


@dataclass(frozen=True)
class Task:
    """What a kind of method needs and returns."""

    name: str
    #: Gives the results of ``(model, X, kept)``. For new rows, ``kept`` is empty.
    results: Callable[[Any, Data, Results], Results]
    #: What ``fit`` takes as ``y``, if anything.
    target: Literal["labels", "numbers"] | None = None
    #: Whether ``X`` is one column of times.
    is_timed: bool = False
    #: The fitted attributes that hold one value for each training row.
    keeps: tuple[str, ...] = ()

    def kept(self, model: Any) -> Results:
        return {name: getattr(model, name) for name in self.keeps if hasattr(model, name)}


def _distances(model: Any, X: Data, kept: Results) -> Results:
    return {"distance": np.sqrt(model.mahalanobis(X))}


def _outliers(model: Any, X: Data, kept: Results) -> Results:
    columns = dict(_distances(model, X, kept)) if hasattr(model, "mahalanobis") else {}
    if hasattr(model, "pvalues"):
        columns["pvalue"] = kept["pvalues_"] if "pvalues_" in kept else model.pvalues(X)
    columns["outlier"] = kept["outliers_"] if "outliers_" in kept else model.predict(X) < 0
    return columns


def _classes(model: Any, X: Data, kept: Results) -> Results:
    return {"prediction": model.predict(X)}


def _clusters(model: Any, X: Data, kept: Results) -> Results:
    if not kept and not hasattr(model, "predict"):
        raise ValueError(f"{type(model).__name__} cannot assign new rows to clusters")
    return {"cluster": kept["labels_"] if kept else model.predict(X)}


def _curve(model: Any, X: Data, kept: Results) -> Results:
    return {"fitted": model.predict(X)}


TASKS = {
    task.name: task
    for task in [
        Task("covariance", _distances),
        Task("outliers", _outliers, keeps=("pvalues_", "outliers_")),
        Task("classify", _classes, target="labels"),
        Task("cluster", _clusters, keeps=("labels_",)),
        Task("curve", _curve, target="numbers", is_timed=True),
    ]
}
SUPERVISED = tuple(name for name, task in TASKS.items() if task.target)


def results(task: str, model: Any, X: Data, *, training: bool) -> dict[str, Any]:
    """The result columns for the rows ``X``, which may be those that ``model`` was fitted on."""
    kind = TASKS[task]
    columns = kind.results(model, X, kind.kept(model) if training else {})
    return {name: np.asarray(values) for name, values in columns.items()}
