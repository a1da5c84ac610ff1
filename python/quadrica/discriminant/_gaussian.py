"""What the linear and quadratic discriminants share: their options, and each class's moments."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from .. import _core
from ..base import Moments, Probabilities
from ..base.checks import (
    Data,
    Floats,
    InputTable,
    Labels,
    as_choice,
    as_labels,
    as_number,
    as_table,
    as_vector,
    refuse_lazy,
)
from ..base.rows import Job
from ._base import Incremental


class GaussianClassifier(Incremental, Probabilities):
    """Classes that are Gaussian, with priors, and covariances that may be shrunk."""

    priors: Data | None
    shrinkage: float | str | None
    covariance_estimator: Any
    priors_: Floats
    #: The kernel behind `leave_one_out`.
    _leave_one_out: ClassVar[Callable[..., Floats]]

    def _priors(self) -> list[float] | None:
        return None if self.priors is None else as_vector(self.priors, "priors").tolist()

    def _shrinkage(self) -> _core.Shrinkage:
        if self.shrinkage is None:
            return _core.Shrinkage.NONE
        if isinstance(self.shrinkage, str):
            as_choice(self.shrinkage, "shrinkage", ["auto"])
            return _core.Shrinkage.AUTO
        return _core.Shrinkage.fixed(as_number(self.shrinkage, "shrinkage"))

    def _summarise(self, table: InputTable, labels: Labels, weights: Floats | None) -> Moments:
        if self.covariance_estimator is None:
            return super()._summarise(table, labels, weights)
        plain = Moments.of_table(table, labels, weights, "variances", self.n_jobs)
        n = table.values.shape[1]
        weighted = np.flatnonzero(plain.weights)
        classes: list[_core.ClassParts] = []
        for k, weight, mean in zip(
            weighted, plain.weights[weighted], plain.means[weighted], strict=True
        ):
            fitted = self._estimate_class(int(k), table, labels, weights)
            with np.errstate(over="ignore"):
                scatter = as_table(fitted.covariance_, "covariance_").values * np.float64(weight)
            origin = as_vector(getattr(fitted, "location_", mean), "location_").tolist()
            classes.append(
                {
                    "weight": weight,
                    "origin": origin,
                    "offset": [0.0] * n,
                    "form": "full",
                    "scatter": scatter,
                }
            )
        moments = Moments(_core.ClassMoments.from_parts([1.0] * n, classes).normalised())
        return moments.for_classes(labels.classes[weighted], labels.classes)

    def _estimate_class(
        self, k: int, table: InputTable, labels: Labels, weights: Floats | None
    ) -> Any:
        """A copy of ``covariance_estimator``, fitted to the rows of class ``k``."""
        members = np.flatnonzero(labels.codes == k)
        extra = {} if weights is None else {"sample_weight": weights[members]}
        try:
            return clone(self.covariance_estimator).fit(table.values[members], **extra)
        except ValueError as error:
            raise ValueError(f"in class {labels.classes[k]}: {error}") from error

    def _check_partitioned(self, X: Data) -> None:
        if self.covariance_estimator is not None:
            refuse_lazy(X, "X", "a covariance_estimator")

    def _refuse_estimator(self, method: str) -> None:
        if self.covariance_estimator is not None:
            raise ValueError(f"{method} needs plain moments, so covariance_estimator must be None")

    def partial_fit(
        self, X: Data, y: Data, classes: Data | None = None, sample_weight: Data | None = None
    ) -> Self:
        self._refuse_estimator("partial_fit")
        return super().partial_fit(X, y, classes, sample_weight)

    partial_fit.__doc__ = Incremental.partial_fit.__doc__

    def leave_one_out(self, X: Data, y: Data) -> Floats:
        """Each row's posteriors under a fit to all the other rows, in closed form.

        The estimator need not be fitted, and is not changed. Priors are held at those of all the
        rows, and so is anything that the covariance is shrunk toward.
        """
        self._refuse_estimator("leave_one_out")
        table = as_table(X)
        labels = as_labels(y, len(table.values))
        with Job(table, self.n_jobs) as run:
            return self._leave_one_out(
                table.values,
                labels.codes,
                len(labels.classes),
                self._priors(),
                self._shrinkage(),
                run,
            )
