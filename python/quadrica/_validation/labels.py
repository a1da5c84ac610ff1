"""Class labels of any kind, as sorted classes and one code a row."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._errors import warn
from .distinct import distinct, first_missing
from .missing import revealed
from .tables import Data, Floats, as_weights


class Labels(NamedTuple):
    """The ``classes`` in sorted order, and in ``codes`` each row's position among them."""

    classes: NDArray[Any]
    codes: NDArray[np.uintp]


class Classes(NamedTuple):
    """The classes of ``y``, and whether each has a row with some weight."""

    names: NDArray[Any]
    has_weight: NDArray[np.bool_]

    @classmethod
    def of(cls, names: NDArray[Any], weighted: NDArray[Any]) -> Self:
        """The classes ``names``, of which those in ``weighted`` have some weight."""
        if len(weighted) == 0:
            raise ValueError("sample_weight is zero for every row")
        with_weight = set(weighted.tolist())
        return cls(names, np.array([name in with_weight for name in names.tolist()]))


def as_labels(y: Data, rows: int) -> Labels:
    """Encode ``y``, which must have two classes or more."""
    labels = encode(y, rows)
    require_two(labels.classes)
    return labels


def weighted_classes(labels: Labels, weights: Floats | None) -> NDArray[Any]:
    """The classes that have a row whose weight is not 0."""
    if weights is None:
        return labels.classes
    if len(weights) != len(labels.codes):
        raise ValueError(
            f"expected {len(labels.codes)} values in sample_weight, one a row, got {len(weights)}"
        )
    counts = np.bincount(labels.codes.view(np.intp), weights != 0, len(labels.classes))
    return labels.classes[counts > 0]


def require_two(classes: NDArray[Any]) -> NDArray[Any]:
    if len(classes) < 2:
        found = f"one class, {classes.tolist()[0]!r}" if len(classes) else "no class"
        raise ValueError(f"y has {found}; at least two are needed")
    return classes


def known_classes(
    found: NDArray[Any], given: Data | None, known: NDArray[Any] | None
) -> NDArray[Any]:
    """Those ``known`` so far, or else those ``given``, or else those ``found`` in one batch."""
    if given is not None:
        given = as_labels(given, len(given)).classes
        if known is not None and not np.array_equal(given, known):
            raise ValueError(f"classes is {given.tolist()}, but was {known.tolist()} before")
    classes = given if known is None else known
    if classes is None:
        return require_two(found)
    allowed = set(classes.tolist())
    if unknown := [label for label in found.tolist() if label not in allowed]:
        raise ValueError(
            f"y holds {unknown}, which are not among the classes {classes.tolist()}. "
            "Give every class to the first partial_fit, as classes."
        )
    return classes


def as_known_labels(y: Data, rows: int, given: Data | None, known: NDArray[Any] | None) -> Labels:
    """Encode one batch of labels against `known_classes`."""
    batch = encode(y, rows)
    classes = known_classes(batch.classes, given, known)
    return Labels(classes, recode(batch, classes))


def recode(labels: Labels, classes: NDArray[Any]) -> NDArray[np.uintp]:
    """Each row's position among ``classes``, or 0 if its own was left out for having no weight."""
    position = {label: k for k, label in enumerate(classes.tolist())}
    places = np.array([position.get(label, 0) for label in labels.classes.tolist()], np.uintp)
    same = np.array_equal(places, np.arange(len(places)))
    return labels.codes if same else places.take(labels.codes.view(np.intp))


def labels_at(classes: NDArray[Any], codes: NDArray[np.intp]) -> NDArray[Any]:
    """The labels at the positions ``codes``, which must be in range. It may be ``codes`` itself."""
    if classes.dtype == np.intp and classes.tolist() == list(range(len(classes))):
        return codes
    return classes.take(codes, mode="clip")


def tally_right(predicted: NDArray[Any], y: Data, sample_weight: Data | None) -> list[float]:
    """The weight of the rows that are predicted right, and that of them all."""
    classes, codes = encode(y, len(predicted))
    weights = as_weights(sample_weight)
    if len(classes) and isinstance(classes[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"y holds labels such as {classes[0]!r}, but the classes are like {predicted[0]!r}"
        )
    right = predicted == labels_at(classes, codes.view(np.intp))
    if weights is None:
        return [float(np.count_nonzero(right)), len(right)]
    if weights.shape != right.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"sample_weight must hold {len(right)} finite values, none negative")
    return [weights @ right, weights.sum()]


def share_right(tallies: list[list[float]]) -> float:
    right, total = map(sum, zip(*tallies, strict=True))
    if not total > 0:
        raise ValueError("there are no rows with any weight to score")
    return float(right / total)


def sorted_classes(found: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct labels in sorted order, and the position of each of ``found`` among them."""
    try:
        return np.unique(found, return_inverse=True)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in found}))
        raise ValueError(f"Unknown label type: y mixes {kinds}") from None


def required(y: Data | None) -> Data:
    if y is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None")
    return y


def encode(y: Data, rows: int) -> Labels:
    """``y``, with a label for each of ``rows``. Unlike `as_labels`, it allows one class."""
    y = revealed(required(y))
    values = np.asarray(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would turn a missing label among strings into the class "nan".
        _check_classes(np.asarray(y, dtype=object).ravel(), np.arange(values.size))
    if values.ndim == 2 and values.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)
        values = values[:, 0]
    if values.shape != (rows,):
        raise ValueError(f"y must hold one label for each of {rows} rows, got {values.shape}")
    if values.dtype.kind in "iu" and rows and values.min() >= 0 and values.max() < 1024:
        codes = values.astype(np.intp, copy=False)
        found = np.flatnonzero(np.bincount(codes))
        if found[-1] == len(found) - 1:
            return Labels(found.astype(values.dtype), np.ascontiguousarray(codes).view(np.uintp))
    found, codes = distinct(values)
    _check_classes(found, codes)
    classes, ranks = sorted_classes(found)
    return Labels(classes, ranks.astype(np.uintp).take(codes))


def _check_classes(found: NDArray[Any], codes: NDArray[Any]) -> None:
    bad = first_missing(found)
    problem = "a missing label"
    if bad is None and found.dtype.kind in "fO":
        fractions = (
            isinstance(x, float | np.floating) and not float(x).is_integer() for x in found
        )
        bad = next((code for code, fraction in enumerate(fractions) if fraction), None)
        problem = "a continuous value, not a class"
    if bad is not None:
        raise ValueError(f"y holds {found[bad]} at row {np.argmax(codes == bad)}: {problem}")
