"""Fits on Dask. ``python -m benchmarks.dask`` runs those that are too large for the table."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import quadrica as q

from tests.support.memory import peak_bytes
from tests.support.partitions import awkward, two_workers

from .job import Contest, Job, Timed, at_most
from .runner import timed_each

ROWS = 16_000_000
#: Seconds for each side.
_BUDGET = 2
_BETAS = {"ellipsoid, beta 0.95": 0.95, "ellipsoid, beta 1": 1}
#: Each gives a number or an array to check.
FITS: dict[str, Callable[[Any, Any], Any]] = {
    "Gaussian": lambda X, _: q.GaussianCovariance().fit(X).covariance_,
    "QDA": lambda X, y: q.QuadraticDiscriminant().fit(X, y).intercepts_,
    "ellipsoid, beta 0.95": lambda X, _: q.minimum_volume_ellipsoid(X, 0.95).objective,
    "ellipsoid, beta 1": lambda X, _: q.minimum_volume_ellipsoid(X, 1).objective,
}
SCHEDULERS = {"threads": nullcontext, "two workers": two_workers}


@contextmanager
def passes() -> Iterator[list[tuple[float, int, int]]]:
    """Records each of a solver's passes: its seconds, and the bytes that go out and come back."""
    # No public name counts passes. Imported here, so that the other jobs run on any release.
    from quadrica._backends.dask.training import Partitioned

    log = []
    make = Partitioned._pass

    def recorded(self: Any, request: bytes) -> bytes:
        start = time.perf_counter()
        reply = make(self, request)
        log.append((time.perf_counter() - start, len(request), len(reply)))
        return reply

    Partitioned._pass = recorded
    try:
        yield log
    finally:
        Partitioned._pass = make


def generated(m: int, kind: str = "normal", size: int = 1_000_000) -> tuple[Any, Any]:
    """Rows that exist only while a task reads them, and three classes."""

    def block(block_id: Any = None) -> Any:
        return awkward(kind, size, 10, block_id[0])

    X = da.map_blocks(block, chunks=((size,) * (m // size), (10,)), meta=np.empty((0, 10)))
    return X, (X[:, 0] > 0.4).astype(np.int64) + (X[:, 1] > 0.4)


@cache
def _pass_in_memory(name: str) -> Timed:
    X, y = (part.compute() for part in generated(ROWS))
    count = 1
    if beta := _BETAS.get(name):
        # The moments, the pilot's draw, each round, and below 1 a start.
        count = 2 + q.minimum_volume_ellipsoid(X, beta).n_iter + (beta < 1)
    return timed_each(partial(FITS[name], X, y), count, _BUDGET)


def _pass_on_dask(name: str, scheduler: str) -> Timed:
    with SCHEDULERS[scheduler]():
        fit = partial(FITS[name], *dask.persist(*generated(ROWS)))
        with passes() as log:
            fit()
        return timed_each(fit, max(len(log), 1), _BUDGET)


def _contest(name: str, scheduler: str) -> Contest:
    return Contest(
        partial(_pass_on_dask, name, scheduler),
        {"a pass in memory": partial(_pass_in_memory, name)},
        lambda ours, theirs: np.allclose(ours, theirs, 0, 1e-7),
        yardstick=True,
    )


def jobs() -> Iterator[Job]:
    for scheduler in SCHEDULERS:
        for name in FITS:
            title = f"{name}: a pass over {ROWS:,} x 10 on {scheduler}"
            yield Job(title, partial(_contest, name, scheduler), at_most(2))


def main() -> None:
    with two_workers("1.5GB") as client:
        for m in 10_000_000, 100_000_000:
            for name, fit in FITS.items():
                with (
                    passes() as log,
                    warnings.catch_warnings(action="error", category=q.ConvergenceWarning),
                ):
                    start = time.perf_counter()
                    fit(*generated(m))
                seconds = time.perf_counter() - start
                worker = max(client.run(peak_bytes).values())
                print(
                    f"{name}, {m:,} x 10: {seconds:.1f} s, {len(log) or 1} passes; peak MB: "
                    f"driver {peak_bytes() / 1e6:.0f}, worker {worker / 1e6:.0f}; "
                    f"bytes out and back: {[sizes for _, *sizes in log]}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
