"""Outlier p-values that hold in small samples."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, betaincc
from sklearn.base import OutlierMixin, clone

from .. import _core, _text
from .._input import Data, Floats, Table, as_choice, as_number, as_table
from .._runtime import Job
from ..ellipsoid import Ellipsoid
from ..ellipsoid._conditional import ConditionalMVE
from ..ellipsoid._scatter import ScatterEstimator
from ._gaussian import GaussianCovariance
from ._robust import RobustMCD, RobustMVE, as_mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KNOWN = (RobustMCD, RobustMVE, GaussianCovariance, ConditionalMVE)


class OutlierDetector(OutlierMixin, ScatterEstimator):  # type: ignore[misc]
    """Tests each row against the normal distribution of the rest, so "none" is a possible answer.

    Parameters
    ----------
    estimator : RobustMCD, RobustMVE, ConditionalMVE or GaussianCovariance, optional
        Finds the core of the data; by default `RobustMCD`. With the last two, outliers can mask
        one another. Any other estimator is refused, because its null distribution is unknown.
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
    location_, covariance_, ellipsoid_, support_
        The estimate that rows are tested against, and the rows that it rests on.
    estimator_ : the fitted estimator

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((100, 3))
    >>> X[7] += 6
    >>> np.flatnonzero(OutlierDetector().fit(X).outliers_)
    array([7])
    """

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
        as_choice(self.correction, "correction", ("fdr", "bonferroni", "none"))
        if not 0 < as_number(self.alpha, "alpha") < 1:
            raise ValueError(f"alpha must be between 0 and 1, got {self.alpha}")
        estimator = RobustMCD(n_jobs=self.n_jobs) if self.estimator is None else self.estimator
        if type(estimator) not in _KNOWN:
            known = ", ".join(kind.__name__ for kind in _KNOWN)
            raise ValueError(f"there is no null distribution for {estimator!r}; use one of {known}")
        table = as_table(X)
        m, n = table.values.shape
        if m < n + 2:
            raise ValueError(f"testing {n} columns needs at least {n + 2} rows, but n_samples={m}")
        self.estimator_ = clone(estimator).fit(X)
        self.ellipsoid_, self.support_ = self._core_of(table)
        squares = self.ellipsoid_.squared_distance(table.values, n_jobs=self.n_jobs)
        self.distances_, self.pvalues_ = np.sqrt(squares), np.empty(m)
        for members in True, False:
            rows = self.support_ == members
            self.pvalues_[rows] = self._tail(squares[rows], members)
        self.threshold_ = self.alpha if self.correction == "none" else self.alpha / m
        if self.correction == "fdr":
            # Benjamini and Hochberg's step-up rule.
            small = np.sort(self.pvalues_[self.pvalues_ <= self.alpha])
            passing = np.flatnonzero(small <= self.threshold_ * np.arange(1, len(small) + 1))
            self.threshold_ *= int(passing[-1]) + 1 if len(passing) else 1
        self.outliers_ = self.pvalues_ <= self.threshold_
        self._remember_columns(table)
        return self

    def _core_of(self, table: Table) -> tuple[Ellipsoid, NDArray[np.bool_]]:
        fitted, (m, n) = self.estimator_, table.values.shape
        if isinstance(fitted, GaussianCovariance):
            return fitted.ellipsoid_, np.ones(m, dtype=bool)
        if not isinstance(fitted, ConditionalMVE):
            return fitted.ellipsoid_, fitted.support_
        h = (m + n + 1) // 2
        nearest = np.sort(np.argpartition(fitted.mahalanobis(table.values), h - 1)[:h])
        with Job(table, self.n_jobs) as run:
            grown = _core.reweight(table.values, nearest.astype(np.uintp), run)
        return Ellipsoid._of(grown["ellipsoid"], table.names), as_mask(grown["support"], m)

    def _tail(self, squares: Floats, members: bool) -> Floats:
        """Wilks's beta law for rows that are in the estimate, and Hotelling's F for others."""
        s, rank = np.count_nonzero(self.support_), self.ellipsoid_.rank
        if rank == 0 or (members and s <= rank + 1):
            return np.isfinite(squares) * 1.0
        if members:
            return betaincc(rank / 2, (s - rank - 1) / 2, np.minimum(squares / (s - 1), 1))
        return betainc((s - rank) / 2, rank / 2, (s + 1) / (s + 1 + squares))

    def pvalues(self, X: Data) -> Floats:
        """The p-value of each *new* row. For the training rows, use ``pvalues_``."""
        return self._tail(self.mahalanobis(X), members=False)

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
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Data, y: object = None) -> NDArray[np.intp]:
        """Fit, and give -1 for each of ``outliers_`` and 1 for the other rows."""
        return np.where(self.fit(X).outliers_, -1, 1)

    def explain(self, X: Data, rows: Data | None = None) -> _text.LabelledTable:
        """Which columns drive the distance of the rows of ``X`` at ``rows``; by default, of those
        that `predict` flags.

        Each entry is how many standard deviations the cell is from what the row's other cells
        predict. Its square is what the squared distance would lose without that column.
        """
        values = self._new_rows(X).values
        chosen = np.arange(len(values))[self.predict(values) < 0 if rows is None else rows]
        root, spreads = self.ellipsoid_._standard_root()
        # The ridge matters only to a flat fit, where it lets a broken constraint stand out.
        precision = np.linalg.inv(root.T @ root + 1e-12 * np.eye(len(spreads)))
        pulls = (values[chosen] - self.location_) / spreads @ precision
        scores = np.atleast_2d(pulls / np.sqrt(precision.diagonal()))
        return _text.LabelledTable(scores, np.atleast_1d(chosen).tolist(), self._column_names())

    def summary(self) -> str:
        """How many rows are flagged, and the farthest of them."""
        self._require_fit()
        flagged, rank, m = np.flatnonzero(self.outliers_), self.ellipsoid_.rank, len(self.outliers_)
        lines = [
            f"{len(flagged) or 'No'} outliers among {m} rows, by {type(self.estimator_).__name__}, "
            f"at alpha = {self.alpha:g} with correction {self.correction!r}"
        ]
        if off := np.count_nonzero(np.isinf(self.distances_)):
            lines.append(
                f"{m - off} rows lie exactly in a subspace of rank {rank}, so the other {off} are "
                "outliers. If a column takes one value in most rows, consider leaving it out."
            )
        worst = flagged[np.argsort(-self.distances_[flagged], kind="stable")[:20]]
        if len(worst):
            rows = zip(worst, self.distances_[worst], self.pvalues_[worst], strict=True)
            lines.append(_text.table(["row (from 0)", "distance", "p-value"], rows))
        return "\n".join(lines)

    def plot(
        self,
        X: Data | None = None,
        *,
        columns: tuple[int | str, int | str] = (0, 1),
        ax: "Axes | None" = None,
        **style: Any,
    ) -> "Axes":
        """Draw the 97.5% tolerance ellipse on two columns, over the rows with outliers marked."""
        from ._plots import draw_flagged

        ax = self.plot_tolerance(X, columns=columns, ax=ax, **style)
        return ax if X is None else draw_flagged(self, X, columns, ax)

    def plot_distances(self, X: Data, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the training rows' robust distances against their classical ones."""
        from ._plots import draw_distances

        return draw_distances(self._new_rows(X).values, self.ellipsoid_, self.outliers_, ax)

    def plot_qq(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the training rows' distances against those expected of normal rows."""
        from ._plots import draw_qq

        self._require_fit()
        return draw_qq(self, ax)
