"""Quadratic discriminant analysis."""

from typing import Any, ClassVar

import numpy as np

from .. import _core
from ..base import Ellipsoid, Moments, QuadraticClassifier, formatting, saved
from ..base.checks import Data, Floats, InputTable, Labels
from ..base.rows import Job
from ._gaussian import GaussianClassifier


class QuadraticDiscriminant(GaussianClassifier, QuadraticClassifier):
    """Gaussian classes, each with its own covariance.

    A class whose covariance is singular borrows from the pooled one, and ``notes_`` says so. The
    parameters are those of `LinearDiscriminant`.

    Attributes
    ----------
    means_, priors_, covariance_, rotations_, scalings_
        As in scikit-learn. The last three are over the columns at ``used_columns_``.
    ellipsoids_ : list of Ellipsoid
    shrinkage_, ranks_, pooling_ : arrays of shape (k,)
        For each class: the shrinkage applied on request, the rank of its covariance, and the share
        taken from the pooled covariance because that rank is not full.
    notes_ : list of str

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(QuadraticDiscriminant().fit(X, y).score(X, y), 3)
    0.975
    """

    saved_state: ClassVar[saved.State] = {
        "separating_columns_": saved.positions("s", "n"),
        "priors_": saved.floats("k"),
        "shrinkage_": saved.floats("k"),
    }

    _leave_one_out = staticmethod(_core.leave_one_out_quadratic)

    def __init__(
        self,
        priors: Data | None = None,
        shrinkage: float | str | None = None,
        covariance_estimator: Any = None,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.covariance_estimator = covariance_estimator
        self.n_jobs = n_jobs

    def _solve(self, moments: Moments, table: InputTable, labels: Labels) -> None:
        with Job(None, self.n_jobs) as run:
            fit = _core.quadratic(moments.kernel, self._priors(), self._shrinkage(), run)
        ellipsoids = [Ellipsoid.from_kernel(kernel, None) for kernel in fit["ellipsoids"]]
        self.set_rule(ellipsoids, fit["intercepts"], fit["columns"], table.names)
        self.separating_columns_ = np.array(fit["separating"], dtype=np.intp)
        self.priors_ = np.array(fit["priors"])
        self.shrinkage_ = np.array(fit["shrinkage"])
        self.ranks_ = np.array(fit["ranks"])
        self.pooling_ = np.array(fit["pooling"])

    @property
    def covariance_(self) -> list[Floats]:
        return [shape.covariance for shape in self.ellipsoids_]

    @property
    def rotations_(self) -> list[Floats]:
        return [shape.axes for shape in self.ellipsoids_]

    @property
    def scalings_(self) -> list[Floats]:
        with np.errstate(over="ignore"):
            return [np.square(shape.semi_axes) / shape.rank for shape in self.ellipsoids_]

    def summary(self) -> str:
        """Each class's size, prior and volume, and anything done about degenerate data."""
        counts = self.class_count_
        volumes = self.log_volumes()
        rows = zip(self.classes_, counts, self.priors_, volumes, self.shrinkage_, strict=True)
        table = formatting.table(["class", "rows", "prior", "ln volume", "shrinkage"], rows)
        return "\n".join(["QuadraticDiscriminant", table, *self.notes_])
