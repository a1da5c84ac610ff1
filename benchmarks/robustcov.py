"""The peer robustcov. It needs a newer Python than ours, so it runs in another interpreter."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from tests.support.datasets import Array

from .job import Timed

#: The environment variable that names that interpreter.
VARIABLE = "ROBUSTCOV_PYTHON"
#: Prints the best of a few times, and then the rows of the raw estimate.
_SCRIPT = """
import sys, time, numpy, robustcov
X, times = numpy.load(sys.argv[1]), []
while len(times) < 2 or sum(times) < float(sys.argv[2]):
    start = time.perf_counter()
    fit = getattr(robustcov, sys.argv[3])().fit(X)
    times.append(time.perf_counter() - start)
print(min(times), *numpy.flatnonzero(fit.raw_support_))
"""


@cache
def has_robustcov() -> bool:
    """Whether the interpreter is named, and has robustcov. If not, it says so once."""
    python = shutil.which(os.environ.get(VARIABLE, ""))
    arguments = ["-I", "-c", "import robustcov"]
    if python and not subprocess.run([python, *arguments], capture_output=True).returncode:
        return True
    print(f"{VARIABLE} does not name a Python with robustcov: its rows are left out.")
    return False


def in_robustcov(estimator: str, X: Array, budget: float) -> Timed:
    """The time of one of its estimators, with its defaults, and the rows that it chooses."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder, "x.npy"), X)
        command = [os.environ[VARIABLE], "-I", "-c", _SCRIPT, str(data), str(budget), estimator]
        seconds, *rows = subprocess.check_output(command, text=True).split()
    return Timed(float(seconds), [int(row) for row in rows])


def mcd_in_robustcov(X: Array, budget: float) -> Timed:
    """The time of its default MCD, and the objective of the rows that it chooses."""
    found = in_robustcov("FastMCD", X, budget)
    return Timed(found.seconds, np.linalg.slogdet(np.cov(X[found.answer].T, bias=True))[1])
