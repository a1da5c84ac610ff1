"""Many growth curves in one call."""

import operator
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..base import formatting
from ..base.checks import (
    ConvergenceWarning,
    Data,
    Floats,
    as_array,
    as_cells,
    as_count,
    as_table,
    as_vector,
    check_groups,
    distinct,
    is_lazy,
    to_numpy,
    warn,
)
from ..base.rows import Job
from ._arguments import Batch, Readings, Settings
from ._fit import GrowthFit
from ._records import STATUSES, Records
from ._results import Results
from ._time import as_times

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: How many fits a summary lists, and how many a plot draws unless told.
_LISTED = 20
_DRAWN = 24


class GrowthFits(Results):
    """Many fits. The attributes of `GrowthFit` are arrays here, with one entry a curve.

    ``fits[i]`` is one curve's `GrowthFit`. It and `confint` read the input again, which is not
    copied, so leave that unchanged.

    Attributes
    ----------
    groups : array
        Each curve's group, in order of first appearance, or its row number.
    """

    def __init__(
        self,
        records: Records,
        batch: Batch,
        settings: Settings,
        dated: bool,
        groups: NDArray[Any] | None,
        n_jobs: int | None,
    ) -> None:
        self._records = records
        self._batch = batch
        self._settings = settings
        self._dated = dated
        self._groups = groups
        self._n_jobs = n_jobs

    def _shown(self, by_curve: NDArray[Any]) -> Any:
        return by_curve

    @property
    def groups(self) -> NDArray[Any]:
        return np.arange(len(self)) if self._groups is None else self._groups

    @property
    def status(self) -> NDArray[Any]:
        return np.array(STATUSES, dtype=object).take(self._get("status"))

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[GrowthFit]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> GrowthFit:
        i = range(len(self))[operator.index(index)]
        readings = self._batch.curve(i)
        try:
            return GrowthFit._of(readings, self._settings, self._dated)
        except ValueError as error:
            nothing = Readings(readings.t[:0], readings.y[:0], None)
            fit = GrowthFit._of(nothing, self._settings, self._dated)
            fit._records = self._records[i : i + 1]
            fit._refusal = str(error)
            fit.t = readings.t
            fit.y = readings.y
            return fit

    def _profile(self, parameter: str, level: float) -> Floats:
        with Job(None, self._n_jobs) as run:
            return _core.growth_profile_intervals(
                self._batch, self._settings, parameter, level, run
            )

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """One column for each result, with one entry a curve."""
        return {"group": self.groups, "status": self.status, **self._columns()}

    def to_frame(self, library: str = "pandas") -> Any:
        """`to_dict` as a data frame of ``library``, "pandas" or "polars"."""
        columns = self.to_dict().items()
        return import_module(library).DataFrame(
            {k: v.tolist() if v.dtype == object else v for k, v in columns}
        )

    def _counts(self) -> NDArray[np.intp]:
        return np.bincount(self._get("status"), minlength=len(STATUSES))

    def summary(self) -> str:
        """How many curves have each status, and the first twenty fits."""
        records = self._records[:_LISTED]
        groups = self.groups[:_LISTED]
        head = GrowthFits(records, self._batch, self._settings, self._dated, groups, 1)
        names = ["group", "status", *self._names, "n_points"]
        rows = zip(*(head.to_dict()[name] for name in names), strict=True)
        return f"{headline(self._counts(), self._settings)}\n{formatting.table(names, rows)}"

    def __repr__(self) -> str:
        return f"GrowthFits({len(self)} curves)"

    def plot(self, curves: Data | None = None, *, columns: int = 4) -> "Figure":
        """Draw small multiples of the curves at these positions; by default the first 24."""
        from ._plots import draw_multiples

        chosen = range(min(len(self), _DRAWN)) if curves is None else list(curves)
        return draw_multiples(self, chosen, as_count(columns, "columns"))


def headline(counts: NDArray[np.intp], settings: Settings) -> str:
    tally = ", ".join(f"{n} {status}" for n, status in zip(counts, STATUSES, strict=True) if n)
    return f"{counts.sum()} {settings.model} curves: {tally}"


def _long(t: Floats, y: Floats, weights: Floats | None, groups: Data) -> tuple[Batch, NDArray[Any]]:
    labels = as_cells(groups)
    for name, column in ("t", t), ("groups", labels), ("sample_weight", weights):
        if column is not None and column.shape != y.shape:
            raise ValueError(
                f"{name} must hold one value for each of {len(y)} readings, got {column.shape}"
            )
    names, codes = distinct(labels)
    check_groups(names, codes)
    order = np.argsort(codes, kind="stable")
    weights = None if weights is None else weights[None, order]
    return Batch(t[None, order], y[None, order], weights, _bounds(np.bincount(codes))), names


def _wide(t: Floats, Y: Floats, weights: Floats | None) -> Batch:
    if t.ndim not in (1, 2) or t.shape != Y.shape[-t.ndim :]:
        raise ValueError(f"t has the shape {t.shape}, but Y has {Y.shape}, one curve a row")
    if weights is not None and weights.ndim > 2:
        raise ValueError(f"sample_weight has the shape {weights.shape}, but Y has {Y.shape}")
    return Batch(np.atleast_2d(t), Y, None if weights is None else np.atleast_2d(weights))


def _bounds(sizes: Data) -> NDArray[np.uintp]:
    """Where each curve starts when they lie end to end, and then where the last ends."""
    return np.append(0, np.cumsum(sizes)).astype(np.uintp)


def _is_ragged(rows: Data) -> bool:
    return isinstance(rows, list | tuple) and len({to_numpy(row).size for row in rows}) > 1


def _end_to_end(rows: Data) -> NDArray[Any]:
    return np.concatenate([to_numpy(row) for row in rows])


def fit_growth_batch(
    t: Data,
    Y: Data,
    *,
    groups: Data | None = None,
    model: str = "logistic",
    method: str = "mle",
    noise: str = "additive",
    capacity: float | None = None,
    baseline: float | str = 0.0,
    sample_weight: Data | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> GrowthFits:
    """`fit_growth` for many curves, on all cores. One bad curve stops nothing: it gets the status
    "bad_input", and ``fits[i].message`` says why.

    Parameters
    ----------
    t : times, of shape (m,) if the curves share them, or of the shape of ``Y``
    Y : table of shape (curves, m)
        One curve a row, with NaN in the gaps. Lists of unequal lengths will also do. A Dask
        collection gives lazy results.
    groups : array, optional
        For a long table: then ``t``, ``Y`` and this are columns with one reading a row.
    sample_weight : array shaped like ``t`` or like ``Y``, optional

    Examples
    --------
    >>> t = np.arange(10)
    >>> fit_growth_batch(t, [7 / (1 + np.exp(5 - t)), np.zeros(10)]).status
    array(['ok', 'no_growth'], dtype=object)
    """
    settings = Settings.of(model, method, noise, capacity, baseline)
    if is_lazy(Y):
        from ._partitioned import fit_lazily

        return cast(GrowthFits, fit_lazily(t, Y, groups, sample_weight, settings))
    fits = fit_batch(t, Y, groups, sample_weight, settings, n_jobs, progress)
    if stuck := fits._counts()[STATUSES.index("not_converged")]:
        warn(
            f"{stuck} of {len(fits)} curves did not converge; see their status.", ConvergenceWarning
        )
    return fits


def fit_batch(
    t: Data,
    Y: Data,
    groups: Data | None,
    sample_weight: Data | None,
    settings: Settings,
    n_jobs: int | None,
    progress: bool,
) -> GrowthFits:
    names = None
    if groups is None and _is_ragged(Y):
        sizes = [len(row) for row in Y]
        for name, given in ("t", t), ("sample_weight", sample_weight):
            if given is not None and [to_numpy(row).size for row in given] != sizes:
                raise ValueError(f"the curves differ in length, so {name} must match each of them")
        t = _end_to_end(t)
        Y = _end_to_end(Y)
        sample_weight = None if sample_weight is None else _end_to_end(sample_weight)
        bounds = _bounds(sizes)
    else:
        bounds = None
    times, dated = as_times(t)
    weights = None if sample_weight is None else as_array(sample_weight, "sample_weight")
    if groups is not None:
        batch, names = _long(times, as_vector(Y, "Y"), weights, groups)
    else:
        values = as_table(Y if bounds is None else Y[None], "Y").values
        batch = _wide(times, values, weights)._replace(bounds=bounds)
    with Job(None, n_jobs, progress, "Growth curves") as run:
        records = _core.fit_growth_batch(batch, settings, run)
    return GrowthFits(records, batch, settings, dated, names, n_jobs)
