"""Outlier p-values that hold in small samples."""

from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin, clone

from .. import _core
from ..base import Ellipsoid, ScatterEstimator, Table, formatting, saved
from ..base.checks import Data, Floats, as_choice, as_number, is_lazy
from ..base.rows import Job, Training, count_nonzero, training
from ._discovery import discoveries
from ._gaussian import GaussianCovariance
from ._robust import RobustMCD, RobustScatter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CORRECTIONS = {
    "fdr": _core.Correction.BENJAMINI_HOCHBERG,
    "bonferroni": _core.Correction.BONFERRONI,
    "none": _core.Correction.PER_ROW,
}
#: How many of the farthest outliers a summary lists.
_LISTED = 20

# Remembered, because the search costs more than predicting a few rows does.
_least_flagged = lru_cache(64)(_core.least_flagged)


def _pvalues(squares: Data, members: Data | None, rows: int, rank: int, n_jobs: int | None) -> Data:
    """Against an estimate of this ``rank`` from this many ``rows``, which ``members`` marks."""
    if is_lazy(squares):
        from ..base.partitions import SameVersionOnly

        each_block = SameVersionOnly(_pvalues)
        return squares.map_blocks(each_block, members, rows, rank, 1, meta=np.empty(0))
    with Job(None, n_jobs) as run:
        return _core.pvalues(squares, members, run, rows=rows, rank=rank)


def _ellipsoid_of(fitted: Any) -> Ellipsoid:
    if isinstance(fitted, ScatterEstimator):
        return fitted.ellipsoid_
    if not (hasattr(fitted, "location_") and hasattr(fitted, "covariance_")):
        raise TypeError(f"estimator must set location_ and covariance_, but {fitted!r} does not")
    return Ellipsoid(fitted.location_, fitted.covariance_)


class OutlierDetector(OutlierMixin, ScatterEstimator):  # type: ignore[misc]
    """Tests each row against the normal distribution of the rest, so "none" is a possible answer.

    Parameters
    ----------
    estimator : estimator, optional
        Finds the core of the data; by default `RobustMCD`. Any that sets ``location_`` and
        ``covariance_`` will do, and its nearest half of the rows is then reweighted. Unless it is
        robust, outliers can mask one another.
    alpha : float
    correction : {"fdr", "bonferroni", "none"}
        ``alpha`` bounds the expected share of false flags among all flags, the chance of any false
        flag, or the chance for each row.
    n_jobs : int, optional

    Attributes
    ----------
    pvalues_, outliers_, distances_ : arrays of shape (m,)
        For the training rows. A row off a flat fit has a p-value of 0.
    threshold_ : float
        The p-value at or under which a row is flagged. `predict` uses it too.
    location_, covariance_, ellipsoid_, support_, n_support_
        The estimate that rows are tested against, the rows that it rests on, and their number.
    estimator_ : the fitted estimator

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((100, 3))
    >>> X[7] += 6
    >>> np.flatnonzero(OutlierDetector().fit(X).outliers_)
    array([7])
    """

    saved_state: ClassVar[saved.State] = {
        "estimator_": saved.code,
        "threshold_": saved.FLOAT,
        "n_support_": saved.count("s"),
        **dict.fromkeys(["support_", "outliers_"], saved.MASK),
        **dict.fromkeys(["distances_", "pvalues_"], saved.by_row(saved.floats("m"))),
    }

    def __init__(
        self,
        estimator: Any = None,
        alpha: float = 0.05,
        correction: str = "fdr",
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.correction = correction
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: object = None) -> Self:
        """Fit to ``X``, of shape (m, n) with ``m >= n + 2``, and test its rows."""
        as_choice(self.correction, "correction", _CORRECTIONS)
        if not 0 < as_number(self.alpha, "alpha") < 1:
            raise ValueError(f"alpha must be between 0 and 1, got {self.alpha}")
        estimator = RobustMCD(n_jobs=self.n_jobs) if self.estimator is None else self.estimator
        if not hasattr(estimator, "fit"):
            raise TypeError(f"estimator must be a scatter estimator, got {estimator!r}")
        rows = training(X)
        m = len(rows)
        n = rows.table.values.shape[1]
        if m < n + 2:
            raise ValueError(f"testing {n} columns needs at least {n + 2} rows, but n_samples={m}")
        self.estimator_ = clone(estimator).fit(X)
        self.ellipsoid_, self.support_ = self._core_of(rows)
        self.__dict__.pop("n_support_", None)
        squares = rows.each(partial(self.ellipsoid_.squared_distance, n_jobs=self.n_jobs))
        self.distances_ = np.sqrt(squares)
        self.pvalues_ = self._pvalues_of(squares, self.support_)
        self.threshold_ = self._threshold()
        self.outliers_ = self.pvalues_ <= self.threshold_
        self.remember_columns(rows.table)
        return self

    def _core_of(self, rows: Training) -> tuple[Ellipsoid, Data]:
        fitted = self.estimator_
        if isinstance(fitted, GaussianCovariance):
            return fitted.ellipsoid_, rows.each(lambda values: np.ones(len(values), dtype=bool))
        if isinstance(fitted, RobustScatter):
            return fitted.ellipsoid_, fitted.support_
        # Reweighting ends in the moments of known rows, so the null holds from any start.
        start = _ellipsoid_of(fitted).kernel
        job = Job(rows.table, self.n_jobs)
        found = rows.solve(lambda data, run: _core.reweight(data, start, run), job)
        return Ellipsoid.from_kernel(found["ellipsoid"], rows.table.names), rows.mask(
            found["support"]
        )

    @cached_property
    def n_support_(self) -> int:
        return count_nonzero(self.support_)

    def _pvalues_of(self, squares: Data, members: Data | None) -> Data:
        return _pvalues(squares, members, self.n_support_, self.ellipsoid_.rank, self.n_jobs)

    def _threshold(self) -> float:
        found = discoveries(self.pvalues_, self.alpha) if self.correction == "fdr" else 0
        return _core.flagging_threshold(
            _CORRECTIONS[self.correction], self.alpha, tests=len(self.pvalues_), discoveries=found
        )

    def pvalues(self, X: Data) -> Floats:
        """The p-value of each *new* row. For the training rows, use ``pvalues_``."""
        return self._pvalues_of(self.mahalanobis(X), None)

    def score_samples(self, X: Data) -> Floats:
        """`pvalues`, under scikit-learn's name."""
        return self.pvalues(X)

    @property
    def offset_(self) -> float:
        return float(np.nextafter(self.threshold_, 1))

    def decision_function(self, X: Data) -> Floats:
        """Negative for an outlier."""
        return self.pvalues(X) - self.offset_

    def predict(self, X: Data) -> NDArray[np.intp]:
        """For each new row, -1 if its p-value is at or under ``threshold_``, and otherwise 1."""
        squares = self.mahalanobis(X)
        least = _least_flagged(self.threshold_, rows=self.n_support_, rank=self.ellipsoid_.rank)
        return np.where(squares >= least, -1, 1)

    def fit_predict(self, X: Data, y: object = None) -> NDArray[np.intp]:
        """Fit, and give -1 for each of ``outliers_`` and 1 for the other rows."""
        return np.where(self.fit(X).outliers_, -1, 1)

    def explain(self, X: Data, rows: Data | None = None, *, row_names: Data | None = None) -> Table:
        """Which columns drive the distance of the rows of ``X`` at ``rows``; by default, of those
        that `predict` flags.

        Each entry is how many standard deviations the cell is from what the row's other cells
        predict. Its square is what the squared distance would lose without that column.
        """
        values = self.new_rows(X).values
        chosen = np.arange(len(values))[self.predict(values) < 0 if rows is None else rows]
        chosen = np.atleast_1d(chosen)
        with Job(None, self.n_jobs) as run:
            scores = self.ellipsoid_.residual_rule.discriminants(values.take(chosen, axis=0), run)
        names, heading = formatting.named_rows(row_names, chosen, len(values))
        return Table.of_matrix(
            scores, names, self.column_names(), "" if row_names is None else heading
        )

    def summary(self, row_names: Data | None = None) -> str:
        """How many rows are flagged, and the farthest of them, by their names if given."""
        self.require_fit()
        count = count_nonzero(self.outliers_)
        rank = self.ellipsoid_.rank
        m = len(self.outliers_)
        is_unsaved = isinstance(self.estimator_, saved.Unsaved)
        name = (
            self.estimator_.was.partition("(")[0] if is_unsaved else type(self.estimator_).__name__
        )
        lines = [
            f"{count or 'No'} outliers among {m} rows, by {name}, "
            f"at alpha = {self.alpha:g} with correction {self.correction!r}"
        ]
        if not isinstance(self.outliers_, np.ndarray):
            return "\n".join([*lines, formatting.facts("Tested against", self.ellipsoid_.facts())])
        if off := np.count_nonzero(np.isinf(self.distances_)):
            lines.append(
                f"{m - off} rows lie exactly in a subspace of rank {rank}, so the other {off} are "
                "outliers. If a column takes one value in most rows, consider leaving it out."
            )
        flagged = np.flatnonzero(self.outliers_)
        worst = flagged[np.argsort(-self.distances_[flagged], kind="stable")[:_LISTED]]
        if len(worst):
            names, heading = formatting.named_rows(row_names, worst, m)
            rows = zip(names, self.distances_[worst], self.pvalues_[worst], strict=True)
            lines.append(formatting.table([heading, "distance", "p-value"], rows))
        return "\n".join(lines)

    def plot(
        self,
        X: Data | None = None,
        *,
        columns: tuple[int | str, int | str] = (0, 1),
        ax: "Axes | None" = None,
        row_names: Data | None = None,
        **style: Any,
    ) -> "Axes":
        """Draw the 97.5% tolerance ellipse on two columns, over the rows with outliers marked."""
        from ._plots import draw_flagged

        ax = self.plot_tolerance(X, columns=columns, ax=ax, **style)
        return ax if X is None else draw_flagged(self, X, columns, ax, row_names)

    def plot_distances(
        self, X: Data, *, ax: "Axes | None" = None, row_names: Data | None = None
    ) -> "Axes":
        """Draw the training rows' robust distances against their classical ones."""
        from ._plots import draw_distances

        values = self.new_rows(X).values
        return draw_distances(values, self.ellipsoid_, self.outliers_, ax, row_names)

    def plot_qq(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the training rows' distances against those expected of normal rows."""
        from ._plots import draw_qq

        self.require_fit()
        return draw_qq(self, ax)
