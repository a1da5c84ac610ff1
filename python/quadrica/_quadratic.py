"""Prediction for classifiers that keep one ellipsoid a class."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from . import _core
from ._estimator import Estimator
from ._input import Data, Floats, Indices
from ._runtime import Job

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .ellipsoid import Ellipsoid


class QuadraticClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Predicts the class with the largest ``intercepts_[k] - f_k(x) / 2``."""

    n_jobs: int | None
    classes_: NDArray[Any]
    ellipsoids_: list["Ellipsoid"]
    intercepts_: Floats
    used_columns_: Indices

    def _set_rule(self, ellipsoids: list["Ellipsoid"], intercepts: Data, columns: Data) -> None:
        self.ellipsoids_ = ellipsoids
        self.intercepts_ = np.array(intercepts, dtype=np.float64)
        self.used_columns_ = np.array(columns, dtype=np.intp)

    def _rule(self) -> _core.Rule:
        shapes = [ellipsoid._shape for ellipsoid in self.ellipsoids_]
        intercepts, columns = self.intercepts_.tolist(), self.used_columns_.tolist()
        return _core.Rule.quadratic(shapes, intercepts, columns, self.n_features_in_)

    def _values(self, X: Data, softmax: bool) -> Floats:
        table = self._new_rows(X)
        with Job(table, self.n_jobs) as run:
            return self._rule().values(table.values, softmax, run)

    def predict(self, X: Data) -> NDArray[Any]:
        """The class of each row. A tie goes to the first class."""
        table = self._new_rows(X)
        with Job(table, self.n_jobs) as run:
            return self.classes_.take(self._rule().predict(table.values, run).view(np.intp))

    def decision_function(self, X: Data) -> Floats:
        """One discriminant a class; with two classes, that of ``classes_[1]`` less the other."""
        values = self._values(X, softmax=False)
        return values[:, 1] - values[:, 0] if len(self.classes_) == 2 else values

    def predict_proba(self, X: Data) -> Floats:
        """The softmax of the discriminants, of shape (rows, classes)."""
        return self._values(X, softmax=True)

    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`, without its underflow."""
        values = self._values(X, softmax=False)
        return log_softmax(values, axis=1) if len(values) else values

    def plot(
        self,
        X: Data | None = None,
        y: Data | None = None,
        *,
        columns: tuple[int | str, int | str] = (0, 1),
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the decision regions and each class's ellipse, over the rows ``X`` if given.

        With more than two columns the regions are a slice, with the other columns held at the mean
        of the class centres, and the ellipses are projections.
        """
        from ._plots import draw_quadratic_classifier

        self._require_fit()
        return draw_quadratic_classifier(self, X, y, columns, ax)
