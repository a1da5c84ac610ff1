"""The peers in R: robustbase's MCD and rrcov's MVE."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import quadrica

from tests.support.datasets import Array

from .job import Timed

PEERS = {"mcd": "robustbase covMcd", "mve": "rrcov CovMve"}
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


def in_r(X: Array, method: str, budget: float) -> Timed:
    """R's time, and the objective of the ``h`` rows nearest under its raw estimate."""
    m, n = X.shape
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(data := Path(folder, "x"))
        (script := Path(folder, "fit.R")).write_text(_SCRIPT)
        command = ["Rscript", script, data, str(n), method, str(budget)]
        printed = subprocess.check_output(command, text=True)
    seconds, *numbers = map(float, printed.split())
    shape = quadrica.Ellipsoid(numbers[:n], np.reshape(numbers[n:], (n, n)))
    scores = shape.squared_distance(X)
    nearest = np.argsort(scores)[: (m + n + 1) // 2]
    if method == "mcd":
        return Timed(seconds, np.linalg.slogdet(np.cov(X[nearest].T, bias=True))[1])
    return Timed(seconds, n / 2 * np.log(scores[nearest[-1]]) - shape.log_det_Q)
