"""What one pass gives with no solver: moments by class, the classes alone, and accuracy."""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._input import Data, Floats, as_weights
from .._labels import encode, require_two, share_right, sorted_classes, tally_right
from .._moments import Keep, Moments
from ._columns import Columns, check_beside, read
from ._graph import Blocks

#: The most numbers in the rows that travel with a summary.
_SAMPLE = 1 << 15


class Summarised(NamedTuple):
    classes: NDArray[Any]
    moments: Moments
    #: Some of the rows, evenly spaced.
    sample: Floats


def _thinned(rows: Floats) -> Floats:
    return rows[:: rows.size // _SAMPLE + 1].copy()


def _summarise(
    keep: Keep, X: Data, y: Data | None, sample_weight: Data | None
) -> Summarised | None:
    table, weights = read(X, y, sample_weight)
    if len(table.values) == 0:
        return None
    labels = None if y is None else encode(y, len(table.values))
    if weights is not None and not weights.any():
        # These rows count for nothing, but a bad cell among them is still reported.
        Moments._of(table, None, None, "variances", None)
        return None
    moments = Moments._of(table, labels, weights, keep, None)
    classes, present = np.zeros(1) if labels is None else labels.classes, moments.weights > 0
    moments = moments._arranged(np.flatnonzero(present))
    return Summarised(classes[present], moments, _thinned(table.values))


def _union(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return sorted_classes(np.concatenate([part for part in parts if len(part)] or parts))[0]


def _merged(keep: Keep, results: list[Summarised | None]) -> Summarised | None:
    if not (parts := [part for part in results if part is not None]):
        return None
    classes = _union([part.classes for part in parts])
    each = (part.moments._for_classes(part.classes, classes) for part in parts)
    moments = reduce(lambda a, b: a._merged(b, keep), each)
    return Summarised(classes, moments, _thinned(np.vstack([part.sample for part in parts])))


def summarise(X: Blocks, y: Blocks | None, weights: Blocks | None, keep: Keep) -> Summarised:
    found = Blocks.mapped(_summarise, [X, y, weights], keep).reduced(partial(_merged, keep))
    if found is None:
        raise ValueError("X has no rows" + ", or sample_weight is zero for each" * bool(weights))
    return found


def _classes(y: Data, sample_weight: Data | None) -> NDArray[Any]:
    check_beside(len(y), sample_weight=sample_weight)
    labels = encode(y, len(y))
    if (weights := as_weights(sample_weight)) is None:
        return labels.classes
    return labels.classes[np.unique(labels.codes[weights != 0])]


def find_classes(y: Blocks | None, weights: Blocks | None) -> NDArray[Any]:
    return require_two(Blocks.mapped(_classes, [y, weights]).reduced(_union))


def accuracy(predicted: Data, y: Data, sample_weight: Data | None) -> float:
    rows = Columns(predicted)
    inputs = [rows.blocks, rows.beside(y, "y"), rows.beside(sample_weight, "sample_weight")]
    return share_right([Blocks.mapped(tally_right, inputs).reduced(partial(np.sum, axis=0))])
