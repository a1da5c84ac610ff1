"""What estimators of one centre and one scatter share."""

from typing import TYPE_CHECKING, Any

from .._estimator import Estimator
from .._input import Data, Floats
from .._runtime import Job
from ._shape import Ellipsoid

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ScatterEstimator(Estimator):
    """An estimator whose result is ``ellipsoid_``."""

    n_jobs: int | None
    ellipsoid_: Ellipsoid

    @property
    def location_(self) -> Floats:
        """The centre, of shape (n,)."""
        self._require_fit()
        return self.ellipsoid_.center

    @property
    def covariance_(self) -> Floats:
        """The scatter matrix, of shape (n, n)."""
        self._require_fit()
        return self.ellipsoid_.covariance

    def mahalanobis(self, X: Data) -> Floats:
        """Each row's *squared* Mahalanobis distance, as in scikit-learn."""
        table = self._new_rows(X)
        with Job(table, self.n_jobs) as run:
            return self.ellipsoid_._shape.squared_distance(table.values, run)

    def _support_weights(self) -> Floats | None:
        return None

    def plot(
        self,
        X: Data | None = None,
        *,
        columns: tuple[int | str, int | str] = (0, 1),
        ax: "Axes | None" = None,
        **style: Any,
    ) -> "Axes":
        """Draw the ellipsoid's projection on two columns, over the rows ``X`` if given."""
        from ._plots import draw_ellipsoid

        self._require_fit()
        return draw_ellipsoid(self.ellipsoid_, X, self._support_weights(), columns, ax, style)
