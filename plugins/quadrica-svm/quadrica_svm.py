"""The nu-SVM comparators of Gotoh and Takeda's paper, as a Quadrica plugin."""

import itertools
from typing import Any, Self

import numpy as np
import quadrica
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import NuSVC
from sklearn.utils.validation import check_is_fitted, validate_data


class NuSVM(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's ``NuSVC`` on standardised columns.

    It keeps only the support vectors and their weights, as public attributes, so it can be saved.

    Parameters
    ----------
    nu : float
        An upper bound on the share of margin errors.
    kernel : {"rbf", "linear"}
    gamma : float, optional
        The RBF kernel is ``exp(-gamma |x - x'|²)``. By default, one over the number of columns.
    """

    def __init__(self, nu: float = 0.3, kernel: str = "rbf", gamma: float | None = None) -> None:
        self.nu = nu
        self.kernel = kernel
        self.gamma = gamma

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y)
        if self.kernel not in ("rbf", "linear"):
            raise ValueError(f"kernel must be 'rbf' or 'linear', got {self.kernel!r}")
        self.mean_, self.scale_ = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
        svm = NuSVC(nu=self.nu, kernel=self.kernel, gamma=self.gamma_).fit(
            (X - self.mean_) / self.scale_, y
        )
        # scikit-learn flips libsvm's signs when there are two classes.
        sign = -1 if len(svm.classes_) == 2 else 1
        self.classes_, self.support_vectors_, self.n_support_ = (
            svm.classes_,
            svm.support_vectors_,
            svm.n_support_,
        )
        self.dual_coef_, self.intercept_ = sign * svm.dual_coef_, sign * svm.intercept_
        return self

    def predict(self, X: Any) -> Any:
        """The class that wins most of its contests with the others."""
        check_is_fitted(self)
        z = (validate_data(self, X, reset=False) - self.mean_) / self.scale_
        kernel = pairwise_kernels(
            z, self.support_vectors_, self.kernel, filter_params=True, gamma=self.gamma_
        )
        owner, count = np.repeat(range(len(self.classes_)), self.n_support_), len(self.classes_)
        votes = np.zeros((len(z), count), dtype=int)
        for (i, j), intercept in zip(
            itertools.combinations(range(count), 2), self.intercept_, strict=True
        ):
            weights = self.dual_coef_[j - 1] * (owner == i) + self.dual_coef_[i] * (owner == j)
            votes[np.arange(len(z)), np.where(kernel @ weights + intercept > 0, i, j)] += 1
        return self.classes_[votes.argmax(axis=1)]


@quadrica.hookimpl
def quadrica_methods() -> list[quadrica.Method]:
    return [quadrica.Method("nu-svm", "classify", NuSVM, "nu-SVM, with a linear or RBF kernel")]
