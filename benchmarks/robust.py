"""MCD and MVE beside R's robustbase and rrcov, and the detector beside ``EllipticEnvelope``."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import quadrica
from sklearn.covariance import EllipticEnvelope

from tests.support.datasets import Array, make

from .harness import Row, require, timed, versus

#: Prints the best of a few times, and then the centre and covariance of the raw estimate.
_SCRIPT = """
arguments <- commandArgs(TRUE); set.seed(1); best <- Inf; spent <- 0
X <- matrix(readBin(arguments[1], "double", 1e8), ncol = as.integer(arguments[2]), byrow = TRUE)
fit <- if (arguments[3] == "mcd") robustbase::covMcd else rrcov::CovMve
while (spent < as.numeric(arguments[4])) {
  start <- Sys.time(); found <- fit(X); took <- as.numeric(Sys.time() - start, units = "secs")
  best <- min(best, took); spent <- spent + took
}
raw <- if (arguments[3] == "mcd") c(found$raw.center, found$raw.cov) else
  c(found@raw.center, found@raw.cov)
cat(format(c(best, raw), digits = 17))
"""


@cache
def has_r() -> bool:
    """Whether R's peers are installed. If not, it says so once."""
    command = ["Rscript", "-e", "library(robustbase); library(rrcov)"]
    if shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode:
        return True
    print("R, with robustbase and rrcov, is not installed: their rows are left out.")
    return False


def contaminated(kind: str, m: int, n: int) -> Array:
    X = make(kind, m, n)
    X[: m // 10] += 8 * X.std(axis=0)
    return X


def in_r(X: Array, method: str, budget: float = 1.0) -> tuple[float, float]:
    """R's time, and the objective of the ``h`` rows nearest under its raw estimate."""
    n, h = X.shape[1], (sum(X.shape) + 1) // 2
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(data := Path(folder, "x"))
        (script := Path(folder, "fit.R")).write_text(_SCRIPT)
        command = ["Rscript", script, data, str(n), method, str(budget)]
        printed = subprocess.check_output(command, text=True)
    seconds, *numbers = map(float, printed.split())
    shape = quadrica.Ellipsoid(numbers[:n], np.reshape(numbers[n:], (n, n)))
    scores = shape.squared_distance(X)
    nearest = np.argsort(scores)[:h]
    if method == "mcd":
        return seconds, np.linalg.slogdet(np.cov(X[nearest].T, bias=True))[1]
    return seconds, n / 2 * np.log(scores[nearest[-1]]) - shape.log_det_Q


def rows() -> Iterator[Row]:
    sizes = (1_000, 5), (10_000, 10), (100_000, 10)
    jobs = [("mcd", "robustbase covMcd", (4, 4, 4)), ("mve", "rrcov CovMve", (2, 10, 30))]
    for method, peer, targets in jobs if has_r() else []:
        for (m, n), target in zip(sizes, targets, strict=True):
            for name, X in (
                ("clean", make("normal", m, n)),
                ("10% outliers", contaminated("skewed", m, n)),
            ):
                job = f"{method.upper()} {m:,} x {n}, {name}"
                seconds, model = timed(partial(quadrica.create(method).fit, X))
                theirs, objective = in_r(X, method)
                require(model.objective_ <= objective + 1e-9, job)
                yield Row(job, seconds, peer, theirs, target)
    for m, n in (12, 2), (30, 5), (1_000, 5), (10_000, 20):
        X = contaminated("normal", m, n)
        yield versus(
            f"outlier detector {m:,} x {n}",
            partial(quadrica.OutlierDetector().fit, X),
            {"EllipticEnvelope": partial(EllipticEnvelope(random_state=0).fit, X)},
            lambda ours, _, m=m: m < 20 or ours.outliers_[: m // 10].all(),
            1,
        )
