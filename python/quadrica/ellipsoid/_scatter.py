"""What estimators of one centre and one scatter share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _text
from .._estimator import Estimator
from .._input import Data, Floats
from .._lazy import rowwise
from .._runtime import Job
from .._shape import Ellipsoid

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

    @rowwise
    def mahalanobis(self, X: Data) -> Floats:
        """Each row's *squared* Mahalanobis distance, as in scikit-learn."""
        table = self._new_rows(X)
        with Job(table, self.n_jobs) as run:
            return self.ellipsoid_._shape.squared_distance(table.values, run)

    def table(self) -> _text.Table:
        """One row a column of the data: its centre, and its covariance with each column."""
        location = self.location_
        names = self._column_names()
        columns = [("centre", location), *zip(names, self.covariance_.T, strict=True)]
        return _text.Table(columns, names, "column")

    def _support_weights(self) -> Floats | None:
        return None

    def plot_tolerance(
        self,
        X: Data | None = None,
        level: float = 0.975,
        *,
        columns: tuple[int | str, int | str] = (0, 1),
        ax: "Axes | None" = None,
        **style: Any,
    ) -> "Axes":
        """Draw the ellipse that would hold ``level`` of normal rows with this centre and scatter,
        on two columns."""
        from .._plots import draw_ellipsoid

        self._require_fit()
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, got {level}")
        stretch = np.sqrt(-2 * np.log1p(-level) / max(self.ellipsoid_.rank, 1))
        return draw_ellipsoid(self.ellipsoid_, X, None, columns, ax, style, stretch)

    def plot(
        self,
        X: Data | None = None,
        *,
        columns: tuple[int | str, int | str] = (0, 1),
        ax: "Axes | None" = None,
        **style: Any,
    ) -> "Axes":
        """Draw the ellipsoid's projection on two columns, over the rows ``X`` if given."""
        from .._plots import draw_ellipsoid

        self._require_fit()
        return draw_ellipsoid(self.ellipsoid_, X, self._support_weights(), columns, ax, style)
