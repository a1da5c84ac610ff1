"""What a front end asks of an estimator, by its method's task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._input import Data, is_lazy

#: The tasks that learn from a target column.
SUPERVISED = ("classify", "curve")


def _column(values: Data) -> Data:
    return values if is_lazy(values) else np.asarray(values)


def results(task: str, model: Any, X: Data, *, training: bool) -> dict[str, NDArray[Any]]:
    """The result columns for the rows ``X``, which may be those that ``model`` was fitted on."""
    if task == "covariance":
        return {"distance": np.sqrt(model.mahalanobis(X))}
    if task == "cluster":
        if not training and not hasattr(model, "predict"):
            raise ValueError(f"{type(model).__name__} cannot assign new rows to clusters")
        return {"cluster": np.asarray(model.labels_ if training else model.predict(X))}
    if task != "outliers":
        return {"prediction" if task == "classify" else "fitted": _column(model.predict(X))}
    columns = {"distance": np.sqrt(model.mahalanobis(X))} if hasattr(model, "mahalanobis") else {}
    if hasattr(model, "pvalues"):
        columns["pvalue"] = model.pvalues_ if training else model.pvalues(X)
    flagged = model.outliers_ if training and hasattr(model, "outliers_") else model.predict(X) < 0
    return columns | {"outlier": flagged}
