"""Classifiers that are fitted from moments, and so can be fitted in pieces."""

from typing import ClassVar, Self

from .._classifier import Classifier
from .._input import Data, Floats, Table, as_table, as_weights
from .._labels import Labels, as_known_labels, as_labels
from .._moments import Keep, Moments


class MomentClassifier(Classifier):
    _keep: ClassVar[Keep] = "classes"
    moments_: Moments

    def _summarise(self, table: Table, labels: Labels, weights: Floats | None) -> Moments:
        return Moments._of(table, labels, weights, self._keep, self.n_jobs)

    def _solve(self, moments: Moments, table: Table, labels: Labels) -> None:
        """Set the fitted attributes. Only the names in ``table`` and ``labels`` may be read."""
        raise NotImplementedError

    def _finish(self, moments: Moments, table: Table, labels: Labels) -> Self:
        self._solve(moments, table, labels)
        return self._remember(moments, table, labels)

    def _remember(self, moments: Moments, table: Table, labels: Labels) -> Self:
        self.moments_, self.classes_ = moments, labels.classes
        self._remember_columns(table)
        return self

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit to ``X``, of shape (m, n), and its labels ``y``."""
        table, weights = as_table(X), as_weights(sample_weight)
        labels = as_labels(y, len(table.values), weights)
        return self._finish(self._summarise(table, labels, weights), table, labels)

    def _accumulate(
        self, X: Data, y: Data, classes: Data | None, weights: Floats | None
    ) -> tuple[Moments, Table, Labels]:
        fitted = self.__sklearn_is_fitted__()
        table = self._more_rows(X) if fitted else as_table(X)
        labels = as_known_labels(y, len(table.values), classes, self.classes_ if fitted else None)
        moments = Moments._of(table, labels, weights, self._keep, self.n_jobs)
        return self.moments_._merged(moments, self._keep) if fitted else moments, table, labels

    @property
    def class_count_(self) -> Floats:
        self._require_fit()
        return self.moments_.weights

    @property
    def means_(self) -> Floats:
        self._require_fit()
        return self.moments_.means


class Incremental(MomentClassifier):
    def partial_fit(
        self, X: Data, y: Data, classes: Data | None = None, sample_weight: Data | None = None
    ) -> Self:
        """Add rows. The result is that of one fit to all the rows so far.

        The first call needs ``classes``, unless its rows hold every class. A class is never
        predicted until it has rows.
        """
        return self._finish(*self._accumulate(X, y, classes, as_weights(sample_weight)))
