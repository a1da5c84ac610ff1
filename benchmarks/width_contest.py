"""What the width benchmark's tables are made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .width_cases import Case

Call = Callable[[], Any]
GRAM = "a Gram pass"


class Timed(NamedTuple):
    """The result of a peer that runs in another process, and times itself."""

    seconds: float
    answer: Any


class Contest(NamedTuple):
    """Our call, its peers, and a check of our answer against the fastest peer's."""

    ours: Call
    peers: dict[str, Call]
    agree: Callable[[Any, Any], object]
    #: From our answer, the numbers that the Rust example prints for this job, if it has it.
    in_rust: Callable[[Any], Any] | None = None


Operation = Callable[[Case], Contest]


@dataclass(frozen=True)
class Method:
    """A method's operations, and the shapes of its tiny and its usual input."""

    name: str
    shapes: tuple[tuple[int, int], tuple[int, int]]
    #: Timed as arrays at every size, and through every interface at the usual size.
    main: dict[str, Operation]
    #: Timed as arrays only.
    others: dict[str, Operation] = field(default_factory=dict)
    classes: int = 1
    needs_r: bool = False


def gram(case: Case) -> dict[str, Call]:
    """The unit of time for a job that no peer can do."""
    X = case.plain
    return {GRAM: lambda: X.T @ X}


def mostly_equal(ours: Any, theirs: Any) -> bool:
    return bool(np.mean(np.asarray(ours) == np.asarray(theirs)) > 0.998)


def same_partition(ours: Any, theirs: Any) -> bool:
    return len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))
