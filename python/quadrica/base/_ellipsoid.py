"""The ellipsoid that every scatter estimate is expressed as."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._backends.lazy import rowwise
from .._runtime import Job
from .._validation.saved import record
from .._validation.tables import Data, Floats, InputTable, as_table, as_vector, check_columns
from . import formatting, saved

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _are_names(names: Any, sizes: saved.Sizes) -> bool:
    return names is None or (isinstance(names, tuple) and saved.names(names, sizes))


def _frozen(values: Floats) -> Floats:
    values.flags.writeable = False
    return values


@record("ellipsoid")
class Ellipsoid:
    """The set ``{x : f(x) <= rank}``, with the score ``f(x) = |Q x - gamma|²``.

    ``f`` is the squared Mahalanobis distance from `center` under `covariance`. A flat ellipsoid,
    whose `rank` is less than its number of columns, lies in an affine subspace: its volume is
    measured there, and ``f`` is infinite off it.

    Parameters
    ----------
    center : array of shape (n,)
    covariance : positive semi-definite array of shape (n, n)

    Examples
    --------
    >>> circle = Ellipsoid([0, 0], [[2, 0], [0, 2]])
    >>> circle.semi_axes.round(6)
    array([2., 2.])
    >>> circle.contains([[1, 1], [2, 2]])
    array([ True, False])
    """

    saved_state: ClassVar[saved.State] = {"center": saved.floats("n"), "feature_names": _are_names}

    #: The core's form of it, for kernels.
    kernel: _core.Ellipsoid
    #: The names of the columns that it was fitted on, if they had any.
    feature_names: tuple[str, ...] | None

    def __init__(self, center: Data, covariance: Data) -> None:
        matrix = as_table(covariance, "covariance")
        self.kernel = _core.Ellipsoid(as_vector(center, "center"), matrix.values.astype(np.float64))
        self.feature_names = matrix.names

    @classmethod
    def from_kernel(cls, shape: _core.Ellipsoid, names: tuple[str, ...] | None) -> Self:
        self = cls.__new__(cls)
        self.kernel, self.feature_names = shape, names
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {"parts": self.kernel.to_parts(), "feature_names": self.feature_names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.kernel = _core.Ellipsoid.from_parts(state["parts"])
        self.feature_names = state["feature_names"]

    @property
    def rank(self) -> int:
        """The ellipsoid's own dimension."""
        return self.kernel.rank

    @cached_property
    def center(self) -> Floats:
        """The centre, of shape (n,)."""
        return _frozen(self.kernel.center())

    @cached_property
    def covariance(self) -> Floats:
        """``Q⁻²``, of shape (n, n)."""
        return _frozen(self.kernel.covariance())

    @cached_property
    def _principal(self) -> tuple[Floats, Floats]:
        with Job(None, 1) as run:
            lengths, directions = self.kernel.axes(run)
        return _frozen(lengths), _frozen(directions)

    @property
    def semi_axes(self) -> Floats:
        """The half-lengths of the axes, descending, of shape (rank,)."""
        return self._principal[0]

    @property
    def axes(self) -> Floats:
        """The unit direction of each axis, one a column, of shape (n, rank)."""
        return self._principal[1]

    @cached_property
    def Q(self) -> Floats:
        """The symmetric inverse square root of `covariance`; its pseudo-inverse if flat."""
        half, unit = self._half_of_q()
        with np.errstate(over="ignore"):
            return _frozen(half @ half.T / unit)

    def _half_of_q(self) -> tuple[Floats, float]:
        """``H`` and ``u`` with ``Q = H Hᵀ / u``, so that what overflows is infinite, not NaN."""
        unit = math.ldexp(1, -100 if self.semi_axes.min(initial=1) < 1e-290 else 0)
        lengths = np.maximum(self.semi_axes, math.ulp(0))
        return self.axes * np.sqrt(math.sqrt(self.rank) * unit / lengths), unit

    @property
    def gamma(self) -> Floats:
        """``Q @ center``."""
        half, unit = self._half_of_q()
        reach = float(np.abs(self.center).max()) or 1.0
        with np.errstate(over="ignore"):
            return half @ (self.center / reach @ half) * reach / unit

    @cached_property
    def log_det_Q(self) -> float:
        """``ln det Q``, within the ellipsoid's subspace."""
        return self.kernel.log_det_q()

    @property
    def log_volume(self) -> float:
        """The logarithm of `volume`, which stays in range when that does not."""
        half = self.rank / 2
        return half * math.log(math.pi * max(self.rank, 1)) - math.lgamma(half + 1) - self.log_det_Q

    @property
    def volume(self) -> float:
        """The volume in `rank` dimensions: for rank 2, an area."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_volume))

    def new_rows(self, X: Data) -> InputTable:
        table = as_table(X, allow_no_rows=True)
        check_columns(table, self.kernel.columns, self.feature_names, "Ellipsoid")
        return table

    def standard_root(self) -> tuple[Floats, Floats]:
        """An r × n root of the correlation matrix, and the standard deviations (1 for none)."""
        root = self.kernel.root()
        largest = np.abs(root).max(axis=0, initial=0)
        root /= np.where(largest > 0, largest, 1)
        norms = np.where(largest > 0, np.linalg.norm(root, axis=0), 1)
        return root / norms, np.where(largest > 0, largest * norms, 1)

    def standard_rule(self, slopes: Floats, spreads: Floats) -> _core.DecisionRule:
        """Linear functions of the standardised columns, one a row of ``slopes``."""
        with np.errstate(over="ignore"):
            slopes = np.clip(slopes / spreads, -1e300, 1e300)
        return _core.DecisionRule.linear((self.center, slopes, np.zeros(len(slopes))), False)

    @cached_property
    def residual_rule(self) -> _core.DecisionRule:
        """How many standard deviations each cell is from what its row's other cells predict."""
        root, spreads = self.standard_root()
        # The ridge matters only to a flat fit, where it lets a broken constraint stand out.
        precision = np.linalg.inv(root.T @ root + 1e-12 * np.eye(len(spreads)))
        return self.standard_rule(precision / np.sqrt(precision.diagonal())[:, None], spreads)

    def column_names(self) -> tuple[str, ...]:
        return self.feature_names or tuple(f"x{j}" for j in range(self.kernel.columns))

    @rowwise
    def squared_distance(self, X: Data, *, n_jobs: int | None = None) -> Floats:
        """The score ``f`` of each row of ``X``, which has the shape (m, n)."""
        table = self.new_rows(X)
        with Job(table, n_jobs) as run:
            return self.kernel.squared_distance(table.values, run)

    def contains(self, X: Data, *, n_jobs: int | None = None) -> NDArray[np.bool_]:
        """Whether each row of ``X`` lies inside or on the boundary."""
        return self.squared_distance(X, n_jobs=n_jobs) <= self.rank

    def facts(self) -> list[tuple[str, object]]:
        n = self.kernel.columns
        return [
            ("rank", f"{self.rank} of {n} columns" + (" (flat)" if self.rank < n else "")),
            ("centre", formatting.listing(self.center)),
            ("semi-axes", formatting.listing(self.semi_axes)),
            ("volume", f"{self.volume:.6g} (ln {self.log_volume:.6g})"),
        ]

    def summary(self) -> str:
        """A few readable lines."""
        return formatting.facts("Ellipsoid", self.facts())

    def __repr__(self) -> str:
        columns = self.kernel.columns
        return f"Ellipsoid(columns={columns}, rank={self.rank}, log_volume={self.log_volume:.6g})"

    def plot(
        self,
        X: Data | None = None,
        *,
        columns: tuple[int | str, int | str] = (0, 1),
        ax: "Axes | None" = None,
        **style: Any,
    ) -> "Axes":
        """Draw the projection on two columns, over the rows ``X`` if given.

        ``style`` goes to matplotlib's ``plot``, for the outline.
        """
        from .plots import draw_ellipsoid

        return draw_ellipsoid(self, X, None, columns, ax, style)
