"""An ellipsoid over its data."""

from typing import TYPE_CHECKING, Any

from .._input import Data, Floats
from .._plots import Columns, draw_points, plane, shadow
from ._shape import Ellipsoid

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_ellipsoid(
    ellipsoid: Ellipsoid,
    X: Data | None,
    weights: Floats | None,
    columns: Columns,
    ax: "Axes | None",
    style: dict[str, Any],
    stretch: float = 1.0,
) -> "Axes":
    points = None if X is None else ellipsoid._rows(X).values
    ax, pair = plane(ax, columns, ellipsoid._column_names())
    (line,) = ax.plot(*shadow(ellipsoid, pair, stretch).T, **style)
    ax.plot(*ellipsoid.center[pair], marker="+", color=line.get_color())
    if points is not None:
        draw_points(ax, points[:, pair], color="0.55")
        # Other rows than the training rows have no support to mark.
        if weights is not None and len(weights) == len(points):
            ring = {"s": 45, "facecolors": "none", "edgecolors": line.get_color(), "linewidths": 1}
            draw_points(ax, points[:, pair][weights > 0], label="support rows", **ring)
            ax.legend()
    return ax
