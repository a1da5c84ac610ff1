"""Ward's clustering as an estimator."""

from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from .. import _core
from ..base import Estimator, Table, formatting, saved
from ..base.checks import Data, Floats, Indices, as_number, as_weights
from ..base.rows import Job, rowwise
from ._dendrogram import check_n_clusters
from ._ward import build, ward_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _fill_each_cluster(labels: Indices, sizes: saved.Sizes) -> bool:
    return np.array_equal(np.unique(labels), np.arange(sizes["k"]))


class WardClustering(ClusterMixin, Estimator):  # type: ignore[misc]
    """Ward's clustering: ``AgglomerativeClustering(linkage="ward")`` with weights and `predict`.

    Parameters
    ----------
    n_clusters : int or None
    distance_threshold : float, optional
        Make only the merges lower than this. If it is given, it decides the number of clusters,
        and ``n_clusters`` must be None or left at its default.
    search, n_jobs, progress
        As in `ward`.

    Attributes
    ----------
    labels_ : array of shape (m,)
        Numbered from 0 by falling size.
    n_clusters_, n_leaves_ : int
    cluster_centers_ : array of shape (n_clusters_, n)
    children_ : array of shape (m - 1, 2)
    distances_ : array of shape (m - 1,)
    dendrogram_ : Dendrogram
        The whole tree, which can be cut again without refitting.

    Examples
    --------
    >>> model = WardClustering(2).fit([[0], [1], [10], [12]])
    >>> model.labels_, model.predict([[3], [8]])
    (array([0, 0, 1, 1]), array([0, 1]))
    """

    saved_state: ClassVar[saved.State] = {
        "n_clusters_": saved.count("k"),
        "cluster_centers_": saved.floats("kn"),
        "dendrogram_": saved.result("dendrogram", "m", lambda tree: (tree.n_rows,)),
        "labels_": saved.array(np.intp, "m", _fill_each_cluster),
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        distance_threshold: float | None = None,
        *,
        search: str = "auto",
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.distance_threshold = distance_threshold
        self.search = search
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Data, y: object = None, sample_weight: Data | None = None) -> Self:
        """Cluster the rows of ``X``, of shape (m, n). ``y`` is ignored."""
        table = ward_table(X)
        weights = as_weights(sample_weight)
        threshold = self.distance_threshold
        m = len(table.values)
        if threshold is None:
            k = check_n_clusters(self.n_clusters, m)
        elif self.n_clusters not in (None, 2):
            raise ValueError("give n_clusters or distance_threshold, not both")
        elif not as_number(threshold, "distance_threshold") >= 0:
            raise ValueError(f"distance_threshold must be 0 or more, got {threshold}")
        tree = build(table, weights, self.search, self.n_jobs, self.progress)
        if threshold is not None:
            k = m - int(np.searchsorted(tree.heights, threshold))
        labels = tree.cut(k)
        self.cluster_centers_ = _core.cluster_centers(table.values, labels.view(np.uintp), weights)
        self.dendrogram_ = tree
        self.labels_ = labels
        self.n_clusters_ = k
        self.n_leaves_ = m
        self.remember_columns(table)
        return self

    @property
    def children_(self) -> Indices:
        self.require_fit()
        return self.dendrogram_.linkage[:, :2].astype(np.intp)

    @property
    def distances_(self) -> Floats:
        self.require_fit()
        return self.dendrogram_.heights

    @rowwise
    def predict(self, X: Data) -> Indices:
        """The nearest cluster centre. For a training row, that need not be its ``labels_``."""
        table = self.new_rows(X)
        with Job(table, self.n_jobs) as run:
            return (
                _core.DecisionRule.nearest(self.cluster_centers_)
                .predict(table.values, run)
                .view(np.intp)
            )

    def table(self) -> Table:
        """One row a cluster: its size and its centre."""
        self.require_fit()
        centres = zip(self.column_names(), self.cluster_centers_.T, strict=True)
        columns = [("rows", np.bincount(self.labels_)), *centres]
        return Table(columns, range(self.n_clusters_), "cluster")

    def summary(self) -> str:
        """The clusters' sizes and centres, and the statistics of the coarsest cuts."""
        self.require_fit()
        shown = range(min(self.n_clusters_, 20))
        sizes = np.bincount(self.labels_)
        rows = ([k, sizes[k], formatting.listing(self.cluster_centers_[k], 6)] for k in shown)
        clusters = formatting.table(["cluster", "rows", "centre"], rows)
        return f"{self.n_clusters_} Ward clusters\n{clusters}\n{self.dendrogram_.summary()}"

    def plot(self, ax: "Axes | None" = None, *, row_names: Data | None = None) -> "Axes":
        """Draw the top of the tree, with the clusters in colour."""
        self.require_fit()
        return self.dendrogram_.plot(ax, n_clusters=self.n_clusters_, labels=row_names)
