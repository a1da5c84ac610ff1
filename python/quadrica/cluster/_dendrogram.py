"""A tree of merges, and what can be read from it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..base import formatting
from ..base.checks import (
    Data,
    Floats,
    Indices,
    TieWarning,
    as_array,
    as_count,
    as_number,
    as_weights,
    warn,
)
from ..base.saved import record

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@record("dendrogram")
class Dendrogram:
    """Ward's tree of ``m`` rows. `ward` makes one; so does any linkage matrix whose heights rise.

    Attributes
    ----------
    linkage : array of shape (m - 1, 4)
        SciPy's format: two nodes, the height and the number of rows. Rows are the nodes ``0`` to
        ``m - 1``, and merge ``i`` makes node ``m + i``.
    sample_weight : array of shape (m,) or None
    """

    linkage: Floats
    sample_weight: Floats | None

    def __init__(self, linkage: Data, sample_weight: Data | None = None) -> None:
        self.linkage = np.array(as_array(linkage, "linkage"), np.float64, order="C", ndmin=2)
        self.sample_weight = as_weights(sample_weight)
        if self.linkage.ndim != 2:
            raise ValueError(f"linkage must be 2-D, but has the shape {self.linkage.shape}")
        _core.check_linkage(self.linkage)
        if self.sample_weight is not None:
            self.sample_weight = self.sample_weight.copy()
            # Cutting checks the weights.
            _core.cut(self.linkage, 1, self.sample_weight)

    @classmethod
    def _of(cls, linkage: Floats, weights: Floats | None) -> Self:
        self = cls.__new__(cls)
        self.linkage = linkage
        self.sample_weight = weights
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        Dendrogram.__init__(self, state["linkage"], state["sample_weight"])

    @property
    def n_rows(self) -> int:
        return len(self.linkage) + 1

    @property
    def heights(self) -> Floats:
        """The height of each merge, ascending: ``sqrt(2 * increases)``."""
        return self.linkage[:, 2]

    @property
    def increases(self) -> Floats:
        """What each merge adds to the within-cluster sum of squares."""
        with np.errstate(over="ignore"):
            return self.heights / 2 * self.heights

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> Indices:
        """Each row's cluster, numbered from 0 by falling size.

        Give ``n_clusters`` for exactly that many, or ``height`` to make the merges at or below it.
        If the last merge made and the first one left out are tied, there is a `TieWarning`.
        """
        if (n_clusters is None) == (height is None):
            raise ValueError("give one of n_clusters and height")
        if height is None:
            k = check_n_clusters(n_clusters, self.n_rows)
            cut = _core.cut(self.linkage, k, self.sample_weight)
        elif (highest := as_number(height, "height")) >= 0:
            cut = _core.cut_at_height(self.linkage, highest, self.sample_weight)
        else:
            raise ValueError(f"height must be 0 or more, got {height}")
        if cut["tie"] is not None:
            warn(
                f"A tie decided this cut: several merges have the height {cut['tie']:.6g}, so "
                f"other sets of {cut['clusters']} clusters are as good.",
                TieWarning,
            )
        return cut["labels"].view(np.intp)

    def leaves(self) -> Indices:
        """The rows in the order in which a drawing of the tree has them."""
        return _core.leaves(self.linkage).view(np.intp)

    def statistics(self, max_clusters: int | None = None) -> dict[str, NDArray[Any]]:
        """Guides to the number of clusters: columns with one entry for each k from 1 up.

        ============== ===================================================================
        ``n_clusters`` k
        ``within_ss``  the within-cluster sum of squares
        ``r2``         the share of the total sum of squares that lies between clusters
        ``semipartial_r2`` the share lost by the merge from k + 1 clusters to k
        ``pseudo_f``   Caliński and Harabasz's ratio; look for a peak
        ``pseudo_t2``  Duda and Hart's ratio for that merge; a large one speaks for k + 1
        ============== ===================================================================

        A ratio with no degrees of freedom is NaN.
        """
        m = self.n_rows
        most = m if max_clusters is None else min(m, as_count(max_clusters, "max_clusters"))
        return _core.cut_statistics(self.linkage, most, self.sample_weight)

    def summary(self) -> str:
        """The statistics of the ten coarsest cuts."""
        columns = self.statistics(10)
        table = formatting.table(list(columns), zip(*columns.values(), strict=True))
        return f"Ward tree of {self.n_rows} rows\n{table}"

    def __repr__(self) -> str:
        return f"Dendrogram(n_rows={self.n_rows})"

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        n_clusters: int | None = None,
        max_leaves: int = 40,
        labels: Sequence[object] | None = None,
    ) -> "Axes":
        """Draw the top of the tree, down to ``max_leaves`` branches.

        A branch that is cut short shows its number of rows in brackets. ``n_clusters`` colours that
        cut, and ``labels`` names the rows.
        """
        from ._plots import draw_dendrogram

        k = 1 if n_clusters is None else check_n_clusters(n_clusters, self.n_rows)
        return draw_dendrogram(self, ax, k, as_count(max_leaves, "max_leaves", least=2), labels)


def check_n_clusters(n_clusters: object, rows: int) -> int:
    k = as_count(n_clusters, "n_clusters")
    if k > rows:
        raise ValueError(
            f"n_clusters must be from 1 to the number of rows (n_samples={rows}), got {k}"
        )
    return k
