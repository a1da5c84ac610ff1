"""Classifiers whose discriminants are linear."""

from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._backends.lazy import rowwise
from .._runtime import Job
from .._validation.tables import Data, Floats, Indices
from . import saved
from ._classifier import KernelClassifier
from ._table import Table

#: An origin, slopes with one row a function, and the functions' values at that origin.
Functions: TypeAlias = tuple[Floats, Floats, Floats]

#: The discriminant of a class that is never predicted. It is finite, so that no difference is NaN.
NEVER = -1e300


def never_predicting(functions: Functions, weightless: NDArray[np.bool_]) -> Functions:
    """The same functions, but for those of the ``weightless`` classes, which always lose."""
    if not weightless.any():
        return functions
    origin, slopes, values = functions
    if len(weightless) == 2:
        # The one function is positive for the second class.
        return origin, np.zeros_like(slopes), np.array([NEVER if weightless[1] else -NEVER])
    return origin, np.where(weightless[:, None], 0.0, slopes), np.where(weightless, NEVER, values)


class LinearClassifier(KernelClassifier):
    """Its functions are ``origin_values_ + (x - origin_) @ coef_.T``, in the user's units.

    Measuring from a point among the data keeps the digits that ``intercept_`` would cancel.
    """

    saved_state: ClassVar[saved.State] = {
        "origin_": saved.floats("n"),
        "coef_": saved.floats("fn"),
        "origin_values_": saved.floats("f"),
        "separating_columns_": saved.positions("s", "n"),
        "shrinkage_": saved.FLOAT,
    }

    coef_: Floats
    origin_: Floats
    origin_values_: Floats
    separating_columns_: Indices
    shrinkage_: float

    @property
    def intercept_(self) -> Floats:
        self.require_fit()
        return self.origin_values_ - self.coef_ @ self.origin_

    def functions(self) -> Functions:
        return self.origin_, self.coef_, self.origin_values_

    def set_model(self, model: dict[str, Any]) -> None:
        self.origin_, self.coef_, self.origin_values_ = model["functions"]
        self.used_columns_ = np.array(model["columns"], dtype=np.intp)
        self.separating_columns_ = np.array(model["separating"], dtype=np.intp)
        self.shrinkage_ = model["shrinkage"]

    def _deciding_functions(self) -> Functions:
        return never_predicting(self.functions(), self.weightless_classes())

    def decision_rule(self) -> _core.DecisionRule:
        return _core.DecisionRule.linear(self._deciding_functions(), True)

    @rowwise
    def decision_function(self, X: Data) -> Floats:
        """One function a class; with two classes just one, positive for ``classes_[1]``."""
        table = self.new_rows(X)
        rule = _core.DecisionRule.linear(self._deciding_functions(), False)
        with Job(table, self.n_jobs) as run:
            values = rule.values(table.values, "plain", run)
        return values.ravel() if len(self.classes_) == 2 else values

    def typical_row(self) -> Floats:
        return self.origin_

    def own_notes(self) -> list[str]:
        note = f"The correlations were shrunk toward zero by {self.shrinkage_:.3g}."
        return [note] if self.shrinkage_ else []

    def coefficient_table(self) -> Table:
        """The intercept and slopes of each function. With two classes there is one function."""
        values = np.vstack([self.intercept_, self.coef_.T])
        heads = self.classes_[-len(self.coef_) :].tolist()
        return Table.of_matrix(values, ["(intercept)", *self.column_names()], heads)

    def table(self) -> Table:
        """`coefficient_table`: one row a coefficient."""
        return self.coefficient_table()

    def facts(self) -> list[str]:
        return []

    def summary(self) -> str:
        """The functions, and anything done about degenerate data."""
        table = self.coefficient_table()
        return "\n".join([type(self).__name__, str(table), *self.facts(), *self.notes_])
