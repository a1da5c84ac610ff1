"""A growth curve as a regressor."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from ..base import Estimator, Table, saved
from ..base.checks import (
    Data,
    Floats,
    InputTable,
    as_array,
    check_columns,
    refuse_lazy,
    to_numpy,
    warn,
)
from ..base.rows import rowwise
from ._fit import fit_growth
from ._records import WITH_CURVE

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _one_column(X: Data) -> tuple[Data, InputTable]:
    """The times, and an empty table with their column's name."""
    refuse_lazy(X, "X", "one growth curve", "fit_growth_batch fits many, by partition.")
    times = to_numpy(X)
    if times.ndim not in (1, 2) or times.shape[1:] not in [(), (1,)]:
        raise ValueError(f"X must be one column of times, but has the shape {times.shape}")
    names = tuple(getattr(X, "column_names", None) or getattr(X, "columns", ()))
    return times.ravel(), InputTable(
        np.empty((0, 1)), names if names and isinstance(names[0], str) else None
    )


class GrowthCurve(RegressorMixin, Estimator):  # type: ignore[misc]
    """`fit_growth` as a regressor, whose ``X`` is one column of times.

    If there is no fit, ``status_`` says why and `predict` warns and gives NaN.

    Attributes
    ----------
    result_ : GrowthFit
    status_ : str
    capacity_, rate_, midpoint_

    Examples
    --------
    >>> t = np.arange(12)
    >>> GrowthCurve().fit(t[:, None], 50 / (1 + np.exp(6 - t))).predict([[6], [99]]).round(6)
    array([25., 50.])
    """

    saved_state: ClassVar[saved.State] = {"result_": saved.result("growth-fit")}

    def __init__(
        self,
        model: str = "logistic",
        *,
        method: str = "mle",
        noise: str = "additive",
        capacity: float | None = None,
        baseline: float | str = 0.0,
    ) -> None:
        self.model = model
        self.method = method
        self.noise = noise
        self.capacity = capacity
        self.baseline = baseline

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit the readings ``y`` at the times ``X``, of shape (m, 1) or (m,)."""
        times, table = _one_column(X)
        readings = as_array(y, "y")
        readings = readings[:, 0] if readings.shape[1:] == (1,) else readings
        self.result_ = fit_growth(times, readings, sample_weight=sample_weight, **self.get_params())
        self.remember_columns(table)
        return self

    def _result(self, name: str) -> Any:
        self.require_fit()
        return getattr(self.result_, name)

    status_ = property(lambda self: self._result("status"))
    capacity_ = property(lambda self: self._result("capacity"))
    rate_ = property(lambda self: self._result("rate"))
    midpoint_ = property(lambda self: self._result("midpoint"))

    @rowwise
    def predict(self, X: Data) -> Floats:
        """The curve at the times ``X``."""
        predict = self._result("predict")
        times, table = _one_column(X)
        check_columns(table, 1, self.__dict__.get("feature_names_in_"), "GrowthCurve")
        if self.status_ not in WITH_CURVE:
            warn(f"There is no curve, so every prediction is NaN. {self.result_.message}")
        return predict(times)

    def table(self) -> Table:
        """One row, with the columns of `GrowthFits.to_dict`."""
        columns = {"status": self.status_, **self.result_._columns()}
        return Table({name: [value] for name, value in columns.items()})

    def summary(self) -> str:
        """See `GrowthFit.summary`."""
        return self._result("summary")()

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """See `GrowthFit.plot`."""
        return self._result("plot")(ax, **options)

    def __sklearn_tags__(self) -> Any:
        # As for IsotonicRegression, the input is one variable and not a table.
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags
