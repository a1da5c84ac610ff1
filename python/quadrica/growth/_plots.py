"""Growth curves over their readings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from ..base.checks import Data
from ..base.plots import axes_or_new, literal
from ._arguments import Readings, Settings
from ._records import WITH_CURVE
from ._time import as_dates, like_times

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ._batch import GrowthFits
    from ._fit import GrowthFit


def _draw(fit: "GrowthFit", ax: "Axes", beyond: float, until: Data | None, level: float) -> None:
    seen = np.isfinite(fit.t) & np.isfinite(fit.y)
    t = fit.t[seen]
    y = fit.y[seen]
    ax.plot(as_dates(t, fit._dated), y, ".", color="0.25", zorder=3, label="readings")
    if fit._dated:
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    if fit.status not in WITH_CURVE:
        return
    end = t.max() + beyond * np.ptp(t) if until is None else float(like_times(until, fit._dated))
    past, future = (
        as_dates(np.linspace(*span, 200), fit._dated)
        for span in [(t.min(), t.max()), (t.max(), end)]
    )
    ax.plot(past, fit.predict(past), color="C0", label="fit")
    if end > t.max():
        ax.plot(future, fit.predict(future), "--", color="C0", label="forecast")
    if fit.status == "ok":
        ax.axhline(fit.baseline + fit.capacity, color="0.6", linewidth=0.8, label="capacity")
    if fit._settings.method == "mle":
        # A band that runs away would flatten the readings.
        low, high = ax.get_ylim()
        times = np.concatenate([past, future][: 1 + (end > t.max())])
        for kind, alpha in ("prediction", 0.12), ("confidence", 0.25):
            band = fit.band(times, kind, level)
            ax.fill_between(
                times, *band, color="C0", alpha=alpha, linewidth=0, label=f"{level:.0%} {kind}"
            )
        bottom, top = ax.get_ylim()
        ax.set_ylim(max(bottom, low - (high - low) / 5), min(top, high + (high - low) / 2))


def draw_fit(fit: "GrowthFit", ax: "Axes | None", until: Data | None, level: float) -> "Axes":
    ax = axes_or_new(ax)
    _draw(fit, ax, 0.25, until, level)
    ax.set(xlabel="t", ylabel="y", title=f"{fit._settings.model}: {fit.status}")
    ax.legend()
    return ax


def draw_multiples(fits: "GrowthFits", chosen: Sequence[int], columns: int) -> "Figure":
    from matplotlib import pyplot

    columns = max(1, min(columns, len(chosen)))
    rows = max(1, -(-len(chosen) // columns))
    size = (2.6 * columns, 1.9 * rows)
    figure, grid = pyplot.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained")
    for i, ax in zip(chosen, grid.flat, strict=False):
        fit = fits[i]
        _draw(fit, ax, 0, None, 0.95)
        ax.set_title(f"{literal(fits.groups[i])}: {fit.status}", fontsize="small")
        ax.tick_params(labelsize="x-small")
    for ax in grid.flat[len(chosen) :]:
        ax.set_visible(False)
    return figure


def draw_hotelling(fit: "GrowthFit", ax: "Axes | None") -> "Axes":
    ax = axes_or_new(ax)
    baseline = fit._settings.baseline
    baseline = float(np.nan_to_num(fit.baseline)) if baseline is None else baseline
    above = np.where(fit.y > baseline, fit.y, np.nan)
    settings = Settings("logistic", "hotelling", "additive", capacity=None, baseline=baseline)
    regression = _core.hotelling(Readings(fit.t, above, fit.sample_weight), settings, None)
    ax.plot(regression["levels"], regression["growths"], "o", color="0.25", label="readings")
    if fit.status == "ok" and fit._settings.model == "logistic":
        ax.plot([0, fit.capacity], [fit.rate, 0], label="a (1 - y/K)")
    ax.set(xlabel="y", ylabel="relative growth to the next reading")
    ax.legend()
    return ax
