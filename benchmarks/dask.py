"""Fits on Dask. ``python -m benchmarks.dask`` runs those that are too large for the table."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.array as da
import numpy as np
import quadrica as q
from distributed import Client, LocalCluster, wait
from quadrica._dask import _training

from .harness import Row, peak_bytes, require, timed


def awkward(kind: str, m: int, n: int, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((m, n))
    match kind:
        case "heavy":
            return Z / np.sqrt(rng.chisquare(5, (m, 1)) / 5)
        case "sphere":
            return (Z + 0.5) / np.linalg.norm(Z + 0.5, axis=1, keepdims=True)
        case "lattice":
            return rng.poisson(0.7, (m, n)) * 1.0
        case "clumps":
            return (
                np.random.default_rng(0).standard_normal((40, n))[rng.integers(40, size=m)]
                + Z / 100
            )
        case "sorted":
            return Z[np.argsort(np.square(Z).sum(axis=1))]
    return Z


def certified_gap(X: Any, beta: float, ellipsoid: q.Ellipsoid, weights: Any) -> float:
    """The duality gap, from nothing but NumPy. Both sides must be feasible."""
    (m, n), tail = X.shape, max((1 - beta) * len(X), 1)
    centred = X - ellipsoid.center
    scores = np.sort((centred @ np.linalg.inv(ellipsoid.covariance) * centred).sum(axis=1))[::-1]
    require(np.clip(tail - np.arange(m), 0, 1) @ scores / tail <= n * (1 + 1e-10), "feasibility")
    require(abs(weights.sum() - 1) < 1e-10 and weights.max() <= (1 + 1e-10) / tail, "dual weights")
    dual = np.cov(X.T, aweights=weights, bias=True)
    return float(np.linalg.slogdet(ellipsoid.covariance)[1] - np.linalg.slogdet(dual)[1]) / 2


@contextmanager
def two_workers(memory: str = "auto") -> Iterator[Client]:
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": memory}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def passes() -> Iterator[list[tuple[float, int, int]]]:
    """Records each of a solver's passes: its seconds, and the bytes of its request and its reply."""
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


def _persisted(where: str) -> Iterator[Row]:
    m = 32_000_000
    X, y = (part.persist() for part in generated(m, size=2_000_000))
    wait([X, y]) if where != "threads" else None
    here, labels, job = X.compute(), y.compute(), f"32,000,000 x 10 persisted, {where}"
    for name, model in ("QDA", q.QuadraticDiscriminant()), ("Gaussian", q.GaussianCovariance()):
        ours, fit = timed(lambda model=model: np.array(model.fit(X, y).covariance_), 2)
        theirs, known = timed(lambda model=model: np.array(model.fit(here, labels).covariance_), 2)
        require(np.allclose(fit, known), name)
        yield Row(f"{name}, {job}", ours, "a pass in memory", theirs, 0.5, yardstick=True)
    for beta in 0.95, 1:
        with passes() as log:
            ours, fit = timed(
                lambda beta=beta: (log.clear(), q.minimum_volume_ellipsoid(X, beta))[1], 2
            )
        theirs, known = timed(lambda beta=beta: q.minimum_volume_ellipsoid(here, beta), 2)
        require(abs(fit.objective - known.objective) < 1e-7, "ellipsoid")
        # In memory there are the moments, the pilot's draw, each round, and below 1 a start.
        count = 2 + known.n_iter + (beta < 1)
        each = sum(seconds for seconds, *_ in log) / len(log)
        yield Row(
            f"ellipsoid pass, beta {beta}, {job}",
            each,
            "a pass in memory",
            theirs / count,
            0.5,
            yardstick=True,
        )
        yield Row(
            f"ellipsoid, beta {beta}, {job}", ours, "the fit in memory", theirs, yardstick=True
        )


def rows() -> Iterator[Row]:
    yield from _persisted("threads")
    with two_workers() as client:
        yield from _persisted("two workers")
        client.cancel(list(client.futures))


def main() -> None:
    jobs = {
        "QDA": lambda X, y: q.QuadraticDiscriminant().fit(X, y).class_count_.sum(),
        "ellipsoid, beta 0.95": lambda X, _: q.minimum_volume_ellipsoid(X, 0.95).gap,
        "ellipsoid, beta 1": lambda X, _: q.minimum_volume_ellipsoid(X, 1).gap,
    }
    with two_workers("1.5GB") as client:
        for m in 10_000_000, 100_000_000:
            for name, job in jobs.items():
                with passes() as log:
                    start, result = time.perf_counter(), job(*generated(m))
                seconds, workers = time.perf_counter() - start, max(client.run(peak_bytes).values())
                print(
                    f"{name}, {m:,} x 10: {result:.3g} in {seconds:.1f} s and {len(log) or 1} passes; "
                    f"peak {peak_bytes() / 1e6:.0f} MB on the driver, {workers / 1e6:.0f} MB on a worker; "
                    f"bytes out and back: {[sizes for _, *sizes in log]}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
