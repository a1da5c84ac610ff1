"""Timing, and the rows of the benchmark table."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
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

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target

    def __str__(self) -> str:
        if self.yardstick:
            result = f"{1 / self.ratio:.1f} of them"
            target = f"at most {1 / self.target:.0f}" if self.target else ""
        else:
            result = f"{self.ratio:,.1f}x"
            target = f"{self.target:,g}x" if self.target else ""
        cells = self.job, _duration(self.ours), self.peer, _duration(self.theirs), result
        return LAYOUT.format(*cells, target + " MISSED" * self.missed)


LAYOUT = "{:<58} {:>9}  {:<26} {:>9} {:>15}  {}"
HEADER = LAYOUT.format("job", "Quadrica", "peer", "its time", "ratio", "target")


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}" if seconds < 999 else f"{seconds:.0f} s"


def timed(call: Callable[[], T], budget: float = 0.5) -> tuple[float, T]:
    """The best time of as many calls as fit in ``budget`` seconds, and the result."""
    # BLAS and OpenMP threads spin for a while after a call, and would slow whoever is next.
    time.sleep(0.15)
    times: list[float] = []
    while sum(times) < budget or (len(times) < 3 and sum(times) < 4 * budget):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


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


def peak_bytes() -> int:
    """This process's peak memory, on Linux. ``ru_maxrss`` would count its parent's too."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def require(holds: object, job: str) -> None:
    if not holds:
        raise AssertionError(f"wrong answer: {job}")
