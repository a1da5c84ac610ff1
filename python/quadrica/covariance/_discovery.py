"""Benjamini and Hochberg's step-up rule."""

import numpy as np

from ..base.checks import Data, Floats, Indices, is_lazy

#: How many thresholds one pass over lazy p-values tries.
_GRID = 4096


def discoveries(pvalues: Data, alpha: float) -> int:
    """The largest k such that k p-values are at most ``k * alpha / m``, or 0."""
    step = alpha / len(pvalues)
    if not is_lazy(pvalues):
        small = np.sort(pvalues[pvalues <= alpha])
        passing = np.flatnonzero(small <= step * np.arange(1, len(small) + 1))
        return int(passing[-1]) + 1 if len(passing) else 0
    from ..base.partitions import SameVersionOnly

    tally = SameVersionOnly(_tally)
    low, high = 0, len(pvalues)
    while low < high:
        spaced = (np.geomspace if high - low > _GRID else np.linspace)(1, high - low, _GRID)
        ks = low + np.unique(spaced.round().astype(np.intp))
        tallies = pvalues.map_blocks(
            tally, step * ks, new_axis=1, chunks=(1, len(ks)), meta=np.empty((0, 0), np.intp)
        )
        counts = tallies.sum(axis=0).compute()
        # A k that passes, above one on the grid and up to the next, needs that many there.
        hopeful = np.minimum(counts, ks)[counts > np.append(low, ks[:-1])]
        low = int(ks[counts >= ks].max(initial=low))
        high = int(hopeful.max(initial=low))
    return low


def _tally(pvalues: Floats, thresholds: Floats) -> Indices:
    small = np.sort(pvalues[pvalues <= thresholds[-1]])
    return np.searchsorted(small, thresholds, side="right")[None]
