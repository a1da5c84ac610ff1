"""Threads, instruction sets, interruption, forking, memory and imports."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import quadrica as q
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from quadrica._runtime import thread_count

from benchmarks.datasets import make, make_classes

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")


@pytest.mark.parametrize("kind", ["skewed", "duplicates"])
@pytest.mark.parametrize("beta", [0.5, 1])
def test_the_same_bits_on_any_number_of_threads(kind, beta):
    X = make(kind, 200_000, 6)
    fits = [q.minimum_volume_ellipsoid(X, beta, n_jobs=jobs) for jobs in (1, 2, 5)]
    for fit in fits[1:]:
        assert_array_equal(fit.weights, fits[0].weights)
        assert_array_equal(fit.ellipsoid.covariance, fits[0].ellipsoid.covariance)


def test_concurrent_calls():
    X, y = make_classes(20_000, 5, 3)

    def fit(jobs):
        return q.EllipsoidClassifierCV([0, 0.9], cv=3, n_jobs=jobs).fit(X, y).predict_proba(X)

    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(fit, [1, 2, 2, 3, None, -1])
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize("simd", ["baseline", "avx2"])
def test_narrower_instruction_sets_agree(python, simd):
    script = """
        import quadrica
        from benchmarks.datasets import make
        for fit in quadrica.ellipsoid_path(make("skewed", 5000, 9), [0, 0.5, 1]):
            print(fit.objective)
    """
    printed = python(script, env={**os.environ, "QUADRICA_SIMD": simd})
    expected = [fit.objective for fit in q.ellipsoid_path(make("skewed", 5000, 9), [0, 0.5, 1])]
    assert_allclose(np.array(printed.split(), float), expected, atol=1e-7)


def test_thread_limits_are_obeyed(python):
    before = thread_count(None)
    with threadpoolctl.threadpool_limits(1):
        assert thread_count(None) == thread_count(-1) == 1
    assert thread_count(None) == before
    script = "from quadrica._runtime import thread_count; print(thread_count(None))"
    assert python(script, env={**os.environ, "OMP_NUM_THREADS": "1"}) == "1"


@linux
def test_a_forked_child_can_use_threads(python):
    script = """
        import multiprocessing, numpy as np, quadrica
        X = np.random.default_rng(0).standard_normal((100_000, 5))
        def solve(_=None):
            return quadrica.minimum_volume_ellipsoid(X, n_jobs=2).objective
        expected = solve()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(solve, range(2)) == [expected] * 2)
    """
    assert python(script) == "True"


@linux
def test_ctrl_c_ends_a_call_that_would_take_hours(python):
    script = """
        import os, signal, threading, numpy as np, quadrica
        from benchmarks.datasets import make
        X = make("sphere", 10_000, 100)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            quadrica.ellipsoid_path(X, np.linspace(0.5, 0.99, 3000))
        except KeyboardInterrupt:
            print(quadrica.minimum_volume_ellipsoid(X[:, :5]).converged)
    """
    assert python(script) == "True"


@linux
@pytest.mark.parametrize("beta", [0.5, 1])
def test_extra_memory_is_a_few_numbers_a_row(python, beta):
    script = f"""
        import numpy as np, quadrica
        from benchmarks.harness import peak_bytes
        X = np.random.default_rng(0).standard_normal((1_000_000, 20))
        before = peak_bytes()
        quadrica.minimum_volume_ellipsoid(X, {beta}, n_jobs=2)
        print((peak_bytes() - before) / 8 / len(X))
    """
    assert float(python(script)) < 6


def test_work_that_cannot_fit_is_refused():
    with pytest.raises(q.TooLargeError, match=r"would need 8000\.0 GB"):
        q.ellipsoid_path(np.zeros((1_000_000, 1)), np.zeros(1_000_000 - 2))


def test_progress_is_shown_on_request(capsys, iris):
    q.minimum_volume_ellipsoid(iris[0])
    assert capsys.readouterr() == ("", "")
    q.EllipsoidClassifierCV(progress=True).fit(*iris)
    assert "100%" in capsys.readouterr().err


def test_plain_functions_load_no_heavy_library(python):
    script = """
        import sys, quadrica
        quadrica.minimum_volume_ellipsoid([[0, 0], [1, 0], [0, 1]]).summary()
        print(sorted({"sklearn", "matplotlib", "scipy", "pandas"} & set(sys.modules)))
    """
    assert python(script) == "[]"
