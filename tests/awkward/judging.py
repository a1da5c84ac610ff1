"""What counts as a fault, whatever the method."""

import faulthandler
import re
import sys
import traceback
import warnings
from contextlib import contextmanager

import numpy as np
import quadrica as q

#: Only a hang takes this many seconds, even on a busy machine.
PATIENCE = 300
_FOREIGN = re.compile("broadcast|reshape array|zero-size|math domain|matmul|zip\\(|cannot convert")


class Refused(Exception):
    """The input was turned down, with a cause."""


def is_named_cause(error):
    """Whether Quadrica raised this on purpose, and it did not just escape from a library."""
    last = traceback.extract_tb(error.__traceback__)[-1].filename
    # A splitter says in its own words why it cannot make the folds.
    ours = last.startswith(q.__path__[0]) or last.endswith("_split.py")
    ours = ours and not _FOREIGN.search(str(error))
    return ours and type(error) in (ValueError, q.TooLargeError)


def may_refuse(function, *args, **options):
    """A call that may end the trial with a ValueError. Calls made without this must answer."""
    try:
        return function(*args, **options)
    except ValueError as error:
        if is_named_cause(error):
            raise Refused(str(error)) from error
        raise


def no_nan(name, value):
    assert not np.isnan(np.asarray(value, dtype=float)).any(), f"NaN in {name}"
    return value


def read_attributes(thing, may_be_nan=()):
    """Reads every public attribute, and those of the ellipsoids in them."""
    assert thing.summary()
    for name in dir(type(thing)) + list(vars(thing)):
        if name[0] == "_" or (hasattr(thing, "get_params") and name[-1] != "_"):
            continue
        value = getattr(thing, name)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, q.Ellipsoid):
                read_attributes(item)
            elif name not in may_be_nan and getattr(item, "dtype", type(item)) in (float, "f4"):
                no_nan(name, item)


@contextmanager
def watched():
    """NumPy's warnings are errors, Quadrica's are collected, and a hang ends the process."""
    faulthandler.dump_traceback_later(PATIENCE, exit=True, file=sys.__stderr__)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.simplefilter("error", RuntimeWarning)
            yield caught
    finally:
        faulthandler.cancel_dump_traceback_later()


def describe(error):
    """The error, and the last line of Quadrica or of a trial that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [f for f in frames if re.search(r"quadrica/|trials|damage", f.filename)] or frames
    place = f"{ours[-1].filename.rpartition('/')[2]}:{ours[-1].lineno}"
    return f"{place} {type(error).__name__}: {str(error).strip()[:160]}"
