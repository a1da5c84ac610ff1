"""The Mahalanobis-Taguchi score, as a Quadrica plugin with its own Rust extension."""

from typing import Any, Self

import numpy as np
import quadrica
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._gains import gains


class MahalanobisTaguchi(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Tells a reference group from abnormal rows by the score ``D²/n``, which averages 1 within it.

    Parameters
    ----------
    reference : label, optional
        The normal class, of two; by default the larger.
    threshold : float, optional
        A row that scores more is abnormal. By default, the one with the fewest training errors.

    Attributes
    ----------
    gains_ : array of shape (n,)
        Each column's signal-to-noise gain, in decibels. One that is not positive does not help.
    """

    def __init__(self, reference: Any = None, threshold: float | None = None) -> None:
        self.reference = reference
        self.threshold = threshold

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        classes, counts = np.unique(y, return_counts=True)
        if len(classes) != 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes."
            )
        if self.reference is not None and self.reference not in classes.tolist():
            raise ValueError(
                f"reference is {self.reference!r}, but the classes are {classes.tolist()}"
            )
        self.classes_ = classes
        self.reference_ = classes[counts.argmax()] if self.reference is None else self.reference
        normal = y == self.reference_
        self.ellipsoid_ = quadrica.GaussianCovariance().fit(X[normal]).ellipsoid_
        self.gains_ = np.array(gains(X[normal], X[~normal]))
        scores = self.ellipsoid_.squared_distance(X) / X.shape[1]
        order = np.argsort(scores)
        best = np.cumsum(np.where(normal[order], 1, -1)).argmax()
        fitted = min(scores[order][best : best + 2].mean(), 2 * scores[order][best])
        self.threshold_ = float(fitted if self.threshold is None else self.threshold)
        return self

    def score_samples(self, X: Any) -> Any:
        """``D²/n`` for each row."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False)
        return self.ellipsoid_.squared_distance(rows) / self.n_features_in_

    def predict(self, X: Any) -> Any:
        abnormal = self.score_samples(X) > self.threshold_
        return self.classes_[(abnormal == (self.classes_[0] == self.reference_)).astype(int)]

    def summary(self) -> str:
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        lines = [f"  {name}: {gain:+.2f} dB" for name, gain in zip(names, self.gains_, strict=True)]
        head = (
            f"Abnormal if D²/n from class {self.reference_} is over {self.threshold_:.4g}. Gains:"
        )
        return "\n".join([head, *lines])


@quadrica.hookimpl
def quadrica_methods() -> list[quadrica.Method]:
    return [quadrica.Method("taguchi", "classify", MahalanobisTaguchi, "Mahalanobis-Taguchi score")]
