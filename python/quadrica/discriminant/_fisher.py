"""Fisher's family of two-class discriminants."""

from typing import Any

import numpy as np

from .. import _core
from ..base import LinearClassifier, Moments, never_predicting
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
        weighted = np.flatnonzero(moments.weights)
        if (count := len(weighted)) > 2:
            raise ValueError(f"Only binary classification is supported. y has {count} classes.")
        k = None if self.k is None else as_vector(self.k, "k").tolist()
        if k is not None and len(k) != 2:
            raise ValueError(f"k must be two numbers, got {self.k!r}")
        if len(labels.classes) == count:
            self.set_model(_core.fisher(moments.kernel, k))
        else:
            self.set_model(_with_weightless_classes(moments, k))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _with_weightless_classes(moments: Moments, k: list[float] | None) -> dict[str, Any]:
    """The model of the one or two classes that have weight, with functions for the others too."""
    weighted = np.flatnonzero(moments.weights)
    # A lone class is compared with itself, which gives a function that is 0 everywhere.
    first, second = weighted[[0, -1]]
    model = _core.fisher(moments.arranged([first, second]).kernel, k)
    origin, slopes, values = model["functions"]
    if len(moments.weights) > 2:
        is_second = np.arange(len(moments.weights)) == second
        slopes = np.outer(is_second, slopes)
        values = is_second * values
    return model | {"functions": never_predicting((origin, slopes, values), moments.weights == 0)}
