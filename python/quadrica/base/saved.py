"""Tests for a class's ``saved_state``, which maps each fitted attribute to one of them.

A class declares only what it adds to its bases, and may have attributes that it does not declare.
A size is a letter, which must stand for one number throughout a model. The base classes use ``n``
for the columns, ``u`` for those of them used, ``m`` for the rows, ``k`` for the classes and ``f``
for the linear functions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._backends.lazy import NotSaved
from .._backends.moments import Moments
from .._validation.saved import ABSENT, RECORDS, Sizes, State, Test, Unsaved, code, record
from .._validation.tables import is_lazy

__all__ = [
    "BOOL",
    "FLOAT",
    "INT",
    "MASK",
    "Sizes",
    "State",
    "Test",
    "Unsaved",
    "array",
    "by_row",
    "code",
    "count",
    "ellipsoid",
    "floats",
    "instance",
    "moments",
    "names",
    "optional",
    "positions",
    "record",
    "result",
    "sentences",
]


def instance(*kinds: type) -> Test:
    """A value of any of these types."""
    return lambda value, _: isinstance(value, kinds)


def optional(test: Test) -> Test:
    """An attribute that passes ``test``, or is not there at all."""
    return lambda value, sizes: value is ABSENT or test(value, sizes)


def count(letter: str) -> Test:
    """A positive integer, which is the size ``letter``."""
    return lambda value, sizes: type(value) is int and value > 0 and sizes.agree(letter, (value,))


def array(dtype: type, letters: str, holds: Test = lambda *_: True) -> Test:
    """An array with one letter for each axis, of which ``holds`` is true throughout."""
    return lambda value, sizes: (
        isinstance(value, np.ndarray)
        and np.issubdtype(value.dtype, dtype)
        and sizes.agree(letters, value.shape)
        and bool(np.all(holds(value, sizes)))
    )


def floats(letters: str) -> Test:
    """An array of float64, without NaN."""
    return array(np.float64, letters, lambda value, _: not np.isnan(value).any())


def by_row(test: Test) -> Test:
    """One value for each training row. A fit on Dask saves only how many there were."""

    def holds(value: Any, sizes: Sizes) -> bool:
        is_counted = isinstance(value, NotSaved) or is_lazy(value)
        return sizes.agree("m", (len(value),)) if is_counted else test(value, sizes)

    return holds


def positions(letter: str, among: str) -> Test:
    """Positions along the size ``among``, which must be declared earlier."""
    return array(np.integer, letter, lambda at, sizes: (at >= 0) & (at < sizes[among]))


def result(name: str, letters: str = "", shape: Callable[[Any], Any] = lambda _: ()) -> Test:
    """The `record` called ``name``, whose ``shape`` has these letters."""
    return lambda value, sizes: type(value) is RECORDS[name] and sizes.agree(letters, shape(value))


def ellipsoid(letter: str) -> Test:
    """An `Ellipsoid`, whose number of columns is the size ``letter``."""
    return lambda value, sizes: (
        isinstance(value, RECORDS["ellipsoid"]) and sizes.agree(letter, value.center.shape)  # type: ignore[attr-defined]
    )


def moments(letters: str) -> Test:
    """`Moments`, with a letter for the classes and one for the columns."""
    return lambda value, sizes: type(value) is Moments and sizes.agree(letters, value.means.shape)


def names(value: Any, sizes: Sizes) -> bool:
    """A name for each column."""
    return sizes.agree("n", (len(value),)) and all(isinstance(name, str) for name in value)


def sentences(value: Any, sizes: Sizes) -> bool:
    """A list of text, such as ``notes_``."""
    return isinstance(value, list) and all(isinstance(sentence, str) for sentence in value)


FLOAT = instance(float)
INT = instance(int)
BOOL = instance(bool)
MASK = by_row(array(np.bool_, "m"))
