"""Prediction, shared by every classifier: linear, or with one ellipsoid a class."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from . import _core, _text
from ._estimator import Estimator
from ._input import Data, Floats, Indices, is_lazy
from ._labels import labels_at, share_right, tally_right
from ._lazy import rowwise
from ._runtime import Job
from ._shape import Ellipsoid

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Predicts the class with the largest discriminant."""

    n_jobs: int | None
    classes_: NDArray[Any]
    used_columns_: Indices

    def _rule(self) -> _core.Rule:
        raise NotImplementedError

    def _centre(self) -> Floats:
        """A point among the training rows."""
        raise NotImplementedError

    def _outlines(self) -> list[Ellipsoid]:
        return []

    def _weightless(self) -> NDArray[np.bool_]:
        """Which classes have had no row with any weight, and so are never predicted."""
        return getattr(self, "class_count_", np.ones(len(self.classes_))) == 0

    def _values(self, X: Data, form: str = "plain") -> Floats:
        table = self._new_rows(X)
        with Job(table, self.n_jobs) as run:
            return self._rule().values(table.values, form, run)

    def _winners(self, X: Data) -> Indices:
        table = self._new_rows(X)
        with Job(table, self.n_jobs) as run:
            return self._rule().predict(table.values, run).view(np.intp)

    @rowwise
    def predict(self, X: Data) -> NDArray[Any]:
        """The class of each row. A tie goes to the first class."""
        winners = self._winners(X)
        return labels_at(self.classes_, winners)

    @rowwise
    def decision_function(self, X: Data) -> Floats:
        """One discriminant a class; with two classes, that of ``classes_[1]`` less the other."""
        values = self._values(X)
        return values[:, 1] - values[:, 0] if len(self.classes_) == 2 else values

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """The share of the rows that `predict` gets right."""
        if not is_lazy(X):
            return share_right([tally_right(self.predict(X), y, sample_weight)])
        from ._dask._summaries import accuracy

        return accuracy(self.predict, X, y, sample_weight)

    @property
    def notes_(self) -> list[str]:
        """What was done about degenerate columns and classes, one sentence each."""
        self._require_fit()
        names, used, notes = self._column_names(), set(self.used_columns_.tolist()), []
        if unused := [name for j, name in enumerate(names) if j not in used]:
            notes.append(f"Left out as constant or dependent columns: {_text.listing(unused, 30)}.")
        if separating := [names[j] for j in getattr(self, "separating_columns_", [])]:
            notes.append(
                "These columns, alone or with others, differ between classes but not within any, "
                f"and so decide the class: {_text.listing(separating, 30)}. Is the label leaked?"
            )
        if len(weightless := self.classes_[self._weightless()]):
            listed = _text.listing(weightless)
            notes.append(f"These classes have no weight, so are never predicted: {listed}.")
        return notes + self._more_notes()

    def _more_notes(self) -> list[str]:
        return []

    def plot(
        self,
        X: Data | None = None,
        y: Data | None = None,
        *,
        columns: tuple[int | str, int | str] = (0, 1),
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the decision regions on two columns, over the rows ``X`` if given.

        With more than two columns the regions are a slice, with the other columns held at their
        centre. Any ellipses are projections.
        """
        from ._plots import draw_classifier

        self._require_fit()
        return draw_classifier(self, X, y, columns, ax)


class Probabilities(Classifier):
    """For discriminants that are log posteriors, up to a term common to all classes."""

    @rowwise
    def predict_proba(self, X: Data) -> Floats:
        """The softmax of the discriminants, of shape (rows, classes)."""
        return self._values(X, "softmax")

    @rowwise
    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`, without its underflow."""
        return self._values(X, "log softmax")


class LinearClassifier(Classifier):
    """Its functions are ``origin_values_ + (x - origin_) @ coef_.T``, in the user's units.

    Measuring from a point among the data keeps the digits that ``intercept_`` would cancel.
    """

    coef_: Floats
    origin_: Floats
    origin_values_: Floats
    separating_columns_: Indices
    shrinkage_: float

    @property
    def intercept_(self) -> Floats:
        self._require_fit()
        return self.origin_values_ - self.coef_ @ self.origin_

    def _functions(self) -> Functions:
        return self.origin_, self.coef_, self.origin_values_

    def _set_model(self, model: dict[str, Any]) -> None:
        self.origin_, self.coef_, self.origin_values_ = model["functions"]
        self.used_columns_ = np.array(model["columns"], dtype=np.intp)
        self.separating_columns_ = np.array(model["separating"], dtype=np.intp)
        self.shrinkage_ = model["shrinkage"]

    def _deciding_functions(self) -> Functions:
        return never_predicting(self._functions(), self._weightless())

    def _rule(self) -> _core.Rule:
        return _core.Rule.linear(self._deciding_functions(), True)

    @rowwise
    def decision_function(self, X: Data) -> Floats:
        """One function a class; with two classes just one, positive for ``classes_[1]``."""
        table = self._new_rows(X)
        rule = _core.Rule.linear(self._deciding_functions(), False)
        with Job(table, self.n_jobs) as run:
            values = rule.values(table.values, "plain", run)
        return values.ravel() if len(self.classes_) == 2 else values

    def _centre(self) -> Floats:
        return self.origin_

    def _more_notes(self) -> list[str]:
        note = f"The correlations were shrunk toward zero by {self.shrinkage_:.3g}."
        return [note] if self.shrinkage_ else []

    def coefficient_table(self) -> _text.Table:
        """The intercept and slopes of each function. With two classes there is one function."""
        values = np.vstack([self.intercept_, self.coef_.T])
        heads = self.classes_[-len(self.coef_) :].tolist()
        return _text.Table.of_matrix(values, ["(intercept)", *self._column_names()], heads)

    def table(self) -> _text.Table:
        """`coefficient_table`: one row a coefficient."""
        return self.coefficient_table()

    def _facts(self) -> list[str]:
        return []

    def summary(self) -> str:
        """The functions, and anything done about degenerate data."""
        table = self.coefficient_table()
        return "\n".join([type(self).__name__, str(table), *self._facts(), *self.notes_])


class QuadraticClassifier(Probabilities):
    """Predicts the class with the largest ``intercepts_[k] - f_k(x) / 2``."""

    ellipsoids_: list[Ellipsoid]
    intercepts_: Floats
    ranks_: Indices
    pooling_: Floats

    def _set_rule(
        self, shapes: list[_core.Shape], fit: dict[str, Any], names: tuple[str, ...] | None
    ) -> None:
        used = names and tuple(names[j] for j in fit["columns"])
        self.ellipsoids_ = [Ellipsoid._of(shape, used) for shape in shapes]
        self.intercepts_ = np.array(fit["intercepts"], dtype=np.float64)
        self.used_columns_ = np.array(fit["columns"], dtype=np.intp)

    def _rule(self) -> _core.Rule:
        shapes = [ellipsoid._shape for ellipsoid in self.ellipsoids_]
        intercepts, columns = self.intercepts_.tolist(), self.used_columns_.tolist()
        return _core.Rule.quadratic(shapes, intercepts, columns, self.n_features_in_)

    def _centre(self) -> Floats:
        centre = np.zeros(self.n_features_in_)
        centres = np.array([shape.center for shape in self.ellipsoids_])
        centre[self.used_columns_] = centres[~self._weightless()].mean(axis=0)
        return centre

    def _outlines(self) -> list[Ellipsoid]:
        return self.ellipsoids_

    def _log_volumes(self) -> Floats:
        """NaN for a class without weight, whose ellipsoid only holds its place."""
        return np.where(
            self._weightless(), np.nan, [shape.log_volume for shape in self.ellipsoids_]
        )

    def table(self) -> _text.Table:
        """One row a class: its size, the volume of its ellipsoid, and its centre."""
        self._require_fit()
        names = np.array(self._column_names())[self.used_columns_].tolist()
        centres = np.array([ellipsoid.center for ellipsoid in self.ellipsoids_])
        centres[self._weightless()] = np.nan
        columns = [("rows", self.class_count_), ("ln volume", self._log_volumes())]
        columns += zip(names, centres.T, strict=True)
        return _text.Table(columns, self.classes_.tolist(), "class")

    def _more_notes(self) -> list[str]:
        return [
            f"Class {self.classes_[k]} spans {self.ranks_[k]} of {len(self.used_columns_)} "
            f"dimensions, so {self.pooling_[k]:.3g} of its covariance is taken from the pooled one."
            for k in np.flatnonzero((self.pooling_ > 0) & ~self._weightless())
        ]
