"""Where the iterative classifiers start."""

import numpy as np

from ..base import Functions
from ..base.checks import Data, InputTable, Labels, as_array


def starting_functions(
    coef: Data | None, intercept: Data | None, table: InputTable, labels: Labels
) -> Functions:
    """The functions given, in the user's units, with zeros for what is not given."""
    n = table.values.shape[1]
    count = len(labels.classes)
    count = 1 if count == 2 else count
    slopes = np.zeros((count, n))
    values = np.zeros(count)
    for name, given, out in ("coef_init", coef, slopes), ("intercept_init", intercept, values):
        if given is not None:
            array = as_array(given, name)
            if array.squeeze().shape != out.squeeze().shape or not np.isfinite(array).all():
                raise ValueError(f"{name} must be finite and of shape {out.shape}, got {given!r}")
            out[...] = array.reshape(out.shape)
    return Functions(np.zeros(n), slopes, values)
