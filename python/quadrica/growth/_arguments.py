"""What the compiled growth functions are given. They read these fields by name."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base.checks import Floats, as_choice, as_number

MODELS = ("logistic", "gompertz", "richards")
METHODS = ("mle", "hotelling")
NOISES = ("additive", "multiplicative", "counts")


class Settings(NamedTuple):
    """The curve and how it is fitted. A capacity or a baseline of None is estimated."""

    model: str
    method: str
    noise: str
    capacity: float | None
    baseline: float | None

    @classmethod
    def of(
        cls, model: str, method: str, noise: str, capacity: object, baseline: object
    ) -> "Settings":
        if isinstance(baseline, str):
            as_choice(baseline, "baseline", ["fit"])
        return cls(
            as_choice(model, "model", MODELS),
            as_choice(method, "method", METHODS),
            as_choice(noise, "noise", NOISES),
            None if capacity is None else as_number(capacity, "capacity"),
            None if isinstance(baseline, str) else as_number(baseline, "baseline"),
        )


class Readings(NamedTuple):
    """One curve's."""

    t: Floats
    y: Floats
    weights: Floats | None


class Batch(NamedTuple):
    """Many curves' readings: one curve a row, or end to end in one row, with their bounds."""

    t: Floats
    y: Floats
    weights: Floats | None = None
    bounds: NDArray[np.uintp] | None = None

    def curve(self, i: int) -> Readings:
        """A copy of one curve's readings."""
        span = slice(None) if self.bounds is None else slice(*self.bounds[i : i + 2].tolist())

        def cells(table: Floats) -> Floats:
            return np.array(table[i if len(table) > 1 else 0, span], np.float64)

        weights = None if self.weights is None else cells(self.weights)
        return Readings(cells(self.t), cells(self.y), weights)


def as_level(level: object) -> float:
    """The level of an interval or a band."""
    number = as_number(level, "level")
    if not 0 < number < 1:
        raise ValueError(f"level must be between 0 and 1, got {level}")
    return number
