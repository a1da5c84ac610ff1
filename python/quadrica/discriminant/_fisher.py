"""Fisher's family of two-class discriminants."""

from typing import Any

import numpy as np

from .. import _core
from ..base import LinearClassifier, Moments
from ..base.checks import Data, InputTable, Labels, as_vector
from ._base import MomentClassifier


class FisherDiscriminant(MomentClassifier, LinearClassifier):
    """The direction that maximises ``(k₁μ₁² + k₂μ₂²) / (k₁σ₁² + k₂σ₂²)`` for two classes.

    With ``k`` scaled to sum to 1, ``coef_`` is ``(k₁Σ₁ + k₂Σ₂)⁻¹(m₂ - m₁)``, and the boundary
    passes through ``k₁m₁ + k₂m₂``. Degenerate data are treated as in `LinearDiscriminant`.

    Parameters
    ----------
    k : pair of float, optional
        In the order of ``classes_``. By default the classes' shares, which makes the direction that
        of LDA and of least squares.
    n_jobs : int, optional

    Examples
    --------
    >>> model = FisherDiscriminant(k=(1, 1)).fit([[0], [2], [5], [6], [7]], [0, 0, 1, 1, 1])
    >>> (-model.intercept_ / model.coef_[0]).round(6)
    array([3.5])
    """

    def __init__(self, k: Data | None = None, *, n_jobs: int | None = None) -> None:
        self.k = k
        self.n_jobs = n_jobs

    def _solve(self, moments: Moments, table: InputTable, labels: Labels) -> None:
        if (count := np.count_nonzero(moments.weights)) > 2:
            raise ValueError(f"Only binary classification is supported. y has {count} classes.")
        k = None if self.k is None else as_vector(self.k, "k").tolist()
        if k is not None and len(k) != 2:
            raise ValueError(f"k must be two numbers, got {self.k!r}")
        self.set_functions(**_core.fisher(moments.kernel, k))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
