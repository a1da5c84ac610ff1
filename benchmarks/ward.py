"""Ward's tree beside fastcluster."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import fastcluster
import numpy as np
import pandas as pd
import quadrica
from scipy.spatial.distance import pdist

from tests.support.datasets import Array, growing_gaps, lattice, make

from .harness import Row, require, timed, versus


def _same_tree(tree: quadrica.Dendrogram, linkage: Array) -> bool:
    return np.array_equal(tree.linkage[:, 3], linkage[:, 3]) and np.allclose(
        tree.heights, linkage[:, 2], rtol=1e-7
    )


def _beside_fastcluster(kind: str, m: int, n: int, target: float | None = None) -> Row:
    X = make(kind, m, n)
    peers = {}
    # Each is left out where the other is several times faster.
    if n <= 32:
        peers["fastcluster linkage_vector"] = partial(fastcluster.linkage_vector, X, "ward")
    if m <= 20_000:
        peers["fastcluster linkage"] = partial(fastcluster.linkage, X, "ward")
    return versus(f"ward {m:,} x {n}, {kind}", partial(quadrica.ward, X), peers, _same_tree, target)


def _seconds(job: str, X: Array) -> float:
    seconds, tree = timed(partial(quadrica.ward, X), budget=1.0)
    require(np.isclose(tree.increases.sum(), X.var(axis=0).sum() * len(X)), job)
    return seconds


def _ten_million() -> Row:
    script = (
        "import time, numpy, quadrica, tests.support.memory\n"
        "X = numpy.random.default_rng(0).standard_normal((10_000_000, 2))\n"
        "start = time.perf_counter(); quadrica.ward(X)\n"
        "print(time.perf_counter() - start, tests.support.memory.peak_bytes())"
    )
    seconds, peak = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    gigabytes = peak / 1e9
    job = f"ward 10,000,000 x 2, in a process that peaks at {gigabytes:.1f} GB"
    require(gigabytes < 3, job)
    return Row(
        job, seconds, "1,000,000 rows", _seconds(job, make("normal", 10**6, 2)), yardstick=True
    )


def rows() -> Iterator[Row]:
    sizes = (200, 4, 2), (100_000, 2, 250), (20_000, 8, 8), (20_000, 32, 10), (10_000, 128, 8)
    for m, n, target in (*sizes, (5_000, 768, 5), (200, 16, None), (2_000, 10, None)):
        yield _beside_fastcluster("normal", m, n, target)
    for kind in "correlated", "heavy tails", "blobs", "tight clumps":
        yield _beside_fastcluster(kind, 10_000, 24)
    D = pdist(make("normal", 10_000, 8))
    peer = {"fastcluster linkage": partial(fastcluster.linkage, D, "ward")}
    yield versus(
        "ward from 10,000 rows' distances",
        partial(quadrica.ward_from_distances, D),
        peer,
        _same_tree,
        2,
    )
    frame = pd.DataFrame(make("blobs", 20_000, 4))
    yield versus(
        "WardClustering 20,000 x 4, pandas",
        lambda: quadrica.WardClustering(7).fit(frame).dendrogram_,
        {"fastcluster linkage_vector": partial(fastcluster.linkage_vector, frame, "ward")},
        _same_tree,
    )

    job = "ward 1,000,000 x 2"
    small, large = (_seconds(job, make("normal", m, 2)) for m in (100_000, 1_000_000))
    yield Row(job, large, "100,000 rows", small, 1 / 13, yardstick=True)
    if sys.platform == "linux":
        yield _ten_million()
    awkward = {
        "duplicates": partial(make, "duplicates"),
        "lattice": lattice,
        "growing gaps": growing_gaps,
    }
    for m, n in (1_000_000, 2), (20_000, 16):
        usual = _seconds(job, make("normal", m, n))
        for name, build in awkward.items():
            job = f"ward {m:,} x {n}, {name}"
            yield Row(job, _seconds(job, build(m, n)), "normal data", usual, 1 / 5, yardstick=True)
