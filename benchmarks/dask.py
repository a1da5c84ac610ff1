"""Fits on Dask. ``python -m benchmarks.dask`` runs those that are too large for the table."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import quadrica as q
from quadrica._backends.dask import training as _training

from tests.support.memory import peak_bytes
from tests.support.partitions import awkward, two_workers

from .harness import Row, require, timed


@contextmanager
def passes() -> Iterator[list[tuple[float, int, int]]]:
    """Records each of a solver's passes: its seconds, and the bytes that go out and come back."""
    log, make = [], _training.Partitioned._pass

    def recorded(self: Any, request: bytes) -> bytes:
        start, reply = time.perf_counter(), make(self, request)
        log.append((time.perf_counter() - start, len(request), len(reply)))
        return reply

    _training.Partitioned._pass = recorded
    try:
        yield log
    finally:
        _training.Partitioned._pass = make


def generated(m: int, kind: str = "normal", size: int = 1_000_000) -> tuple[Any, Any]:
    """Rows that exist only while a task reads them, and three classes."""

    def block(block_id: Any = None) -> Any:
        return awkward(kind, size, 10, block_id[0])

    X = da.map_blocks(block, chunks=((size,) * (m // size), (10,)), meta=np.empty((0, 10)))
    return X, (X[:, 0] > 0.4).astype(np.int64) + (X[:, 1] > 0.4)


M = 16_000_000
#: Each gives a number or an array to check.
JOBS: dict[str, Callable[[Any, Any], Any]] = {
    "Gaussian": lambda X, _: q.GaussianCovariance().fit(X).covariance_,
    "QDA": lambda X, y: q.QuadraticDiscriminant().fit(X, y).intercepts_,
    "ellipsoid, beta 0.95": lambda X, _: q.minimum_volume_ellipsoid(X, 0.95).objective,
    "ellipsoid, beta 1": lambda X, _: q.minimum_volume_ellipsoid(X, 1).objective,
}


def _in_memory() -> dict[str, tuple[float, Any]]:
    """Each job's seconds a pass, and its answer."""
    X, y = (part.compute() for part in generated(M))
    found = {name: timed(partial(job, X, y), 2) for name, job in JOBS.items()}
    for beta in 0.95, 1:
        # The moments, the pilot's draw, each round, and below 1 a start.
        count = 2 + q.minimum_volume_ellipsoid(X, beta).n_iter + (beta < 1)
        seconds, answer = found[name := f"ellipsoid, beta {beta}"]
        found[name] = seconds / count, answer
    return found


def _persisted(where: str, known: dict[str, tuple[float, Any]]) -> Iterator[Row]:
    X, y = dask.persist(*generated(M))
    for name, job in JOBS.items():
        with passes() as log:
            job(X, y)
        seconds, answer = timed(partial(job, X, y), 2)
        require(np.allclose(answer, known[name][1], 0, 1e-7), name)
        title = f"{name}: a pass over {M:,} x 10 on {where}"
        each = seconds / max(len(log), 1)
        yield Row(title, each, "a pass in memory", known[name][0], 0.5, yardstick=True)


def rows() -> Iterator[Row]:
    known = _in_memory()
    yield from _persisted("threads", known)
    with two_workers():
        yield from _persisted("two workers", known)


def main() -> None:
    with two_workers("1.5GB") as client:
        for m in 10_000_000, 100_000_000:
            for name, job in JOBS.items():
                with (
                    passes() as log,
                    warnings.catch_warnings(action="error", category=q.ConvergenceWarning),
                ):
                    start, _ = time.perf_counter(), job(*generated(m))
                seconds, worker = time.perf_counter() - start, max(client.run(peak_bytes).values())
                print(
                    f"{name}, {m:,} x 10: {seconds:.1f} s, {len(log) or 1} passes; peak MB: "
                    f"driver {peak_bytes() / 1e6:.0f}, worker {worker / 1e6:.0f}; "
                    f"bytes out and back: {[sizes for _, *sizes in log]}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
