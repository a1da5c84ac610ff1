"""Timing, and the rows of the benchmark table."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """One job, timed here and in a peer. ``target`` is the least ratio that we aim for."""

    job: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None
    #: The peer does a simpler job, and serves only as a unit of time.
    yardstick: bool = False
    #: The answer failed its check.
    wrong: bool = False

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target

    def cells(self) -> tuple[str, ...]:
        """The text under each of ``COLUMNS``."""
        if self.yardstick:
            result = f"{1 / self.ratio:,.1f} of them"
            target = f"at most {1 / self.target:.0f}" if self.target else ""
        else:
            result = f"{self.ratio:,.{1 + (self.ratio < 1)}f}x"
            target = f"{self.target:,g}x" if self.target else ""
        target = "WRONG ANSWER" if self.wrong else target + " MISSED" * self.missed
        return self.job, _duration(self.ours), self.peer, _duration(self.theirs), result, target

    def __str__(self) -> str:
        return LAYOUT.format(*self.cells()).rstrip()


COLUMNS = "job", "Quadrica", "peer", "its time", "ratio", "target"
LAYOUT = "{:<72} {:>9}  {:<26} {:>9} {:>15}  {}"
HEADER = LAYOUT.format(*COLUMNS)


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:{'.3g' if seconds * scale < 999 else '.0f'}} {unit}"


def _settle() -> None:
    """BLAS and OpenMP threads spin for a while after a call, and would slow whoever is next."""
    for _ in range(15):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def timed(call: Callable[[], T], budget: float = 0.5) -> tuple[float, T]:
    """The best time of as many calls as fit in ``budget`` seconds, and the result."""
    _settle()
    best, spent, calls = float("inf"), 0.0, 0
    while spent < budget or (calls < 3 and spent < 4 * budget):
        start = time.perf_counter()
        result = call()
        took = time.perf_counter() - start
        best, spent, calls = min(best, took), spent + took, calls + 1
    return best, result


def versus(
    job: str,
    ours: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    agree: Callable[[Any, Any], object],
    target: float | None = None,
) -> Row:
    """Time a job beside the fastest of ``peers``, whose answer must ``agree`` with ours."""
    seconds, answer = timed(ours)
    results = {name: timed(peer) for name, peer in peers.items()}
    fastest = min(results, key=lambda name: results[name][0])
    require(agree(answer, results[fastest][1]), job)
    return Row(job, seconds, fastest, results[fastest][0], target)


def require(holds: object, job: str) -> None:
    if not holds:
        raise AssertionError(f"wrong answer: {job}")
