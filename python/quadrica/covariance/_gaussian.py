"""The Gaussian maximum-likelihood estimate."""

import math
from typing import ClassVar, Self

import numpy as np

from .. import _core
from ..base import Ellipsoid, Moments, ScatterEstimator, formatting, saved
from ..base.checks import Data, Floats, InputTable
from ..base.rows import training
from ..ellipsoid._fit import fit_path
from ._distance import DistanceSplit, split


class GaussianCovariance(ScatterEstimator):
    """The mean and the 1/m covariance, from one pass over the rows.

    Attributes
    ----------
    location_ : array of shape (n,)
    covariance_ : array of shape (n, n)
    ellipsoid_ : Ellipsoid
        Flat if the data are.
    moments_ : Moments

    Examples
    --------
    >>> model = GaussianCovariance().fit([[0, 0], [2, 0]]).partial_fit([[0, 4], [2, 4]])
    >>> model.location_, model.mahalanobis([[2, 4]])
    (array([1., 2.]), array([2.]))
    """

    saved_state: ClassVar[saved.State] = {"moments_": saved.moments("kn")}

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: object = None, sample_weight: Data | None = None) -> Self:
        """Fit to ``X``, of shape (m, n). ``y`` is ignored."""
        rows = training(X, sample_weight)
        if self._finish(rows.moments("classes", self.n_jobs), rows.table):
            # Moments square the condition number, so thin data are read again.
            (fit,) = fit_path(rows, [0.0], {"tol": np.inf, "max_iter": 1}, self.n_jobs, False)
            self.ellipsoid_ = fit.ellipsoid
        return self

    def partial_fit(self, X: Data, y: object = None, sample_weight: Data | None = None) -> Self:
        """Add rows. The result is that of one fit to all the rows so far."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        rows = training(X, sample_weight)
        table = self.under_known_names(rows.table)
        self._finish(self.moments_.merged(rows.moments("classes", self.n_jobs), "classes"), table)
        return self

    def _finish(self, moments: Moments, table: InputTable) -> bool:
        """Keep the estimate. True if the rows would give more digits than their moments do."""
        fit = _core.gaussian(moments.kernel)
        self.moments_: Moments = moments
        self.ellipsoid_ = Ellipsoid.from_kernel(fit["ellipsoid"], table.names)
        self.remember_columns(table)
        return fit["is_rough"]

    def split_mahalanobis(self, X: Data) -> DistanceSplit:
        """Each row's squared distance by principal component; see `split_mahalanobis`."""
        values = self.new_rows(X).values
        return split(self.ellipsoid_, values)

    def score_samples(self, X: Data) -> Floats:
        """Each row's log density: for flat data, within their subspace."""
        squares = self.mahalanobis(X)
        shape = self.ellipsoid_
        return shape.log_det_Q - 0.5 * (squares + shape.rank * math.log(2 * math.pi))

    def score(self, X: Data, y: object = None) -> float:
        """The mean log-likelihood of the rows, as in scikit-learn."""
        return float(self.score_samples(X).mean())

    def summary(self) -> str:
        """A few readable lines."""
        self.require_fit()
        rows = ("rows", self.moments_.weights[0])
        return formatting.facts("Gaussian mean and covariance", [rows, *self.ellipsoid_.facts()])
