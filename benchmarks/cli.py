"""The command line, as whole processes."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from tests.support.datasets import make_classes

from .harness import Row, require, timed

_SCRIPT = """
import sys, pandas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
frame = pandas.read_csv(sys.argv[1])
model = LinearDiscriminantAnalysis().fit(frame.drop(columns="class"), frame["class"])
print(f"{model.coef_[0, 0]:.6g}")
"""


def _run(*arguments: object) -> tuple[float, str]:
    command = [sys.executable, *map(str, arguments)]
    return timed(partial(subprocess.check_output, command, text=True), budget=3)


def rows() -> Iterator[Row]:
    ours, theirs = _run("-m", "quadrica", "--help")[0], _run("-c", "import numpy")[0]
    yield Row("quadrica --help", ours, "importing NumPy", theirs, 1 / 3, yardstick=True)
    with tempfile.TemporaryDirectory() as folder:
        X, y = make_classes(1_000_000, 10, 3)
        pl.DataFrame(X).with_columns(pl.Series("class", y)).write_csv(
            file := Path(folder, "rows.csv")
        )
        ours, summary = _run("-m", "quadrica", "fit", "lda", file, "--target", "class")
        theirs, slope = _run("-c", _SCRIPT, file)
    require(slope.strip() in summary, "fit lda")
    yield Row("quadrica fit lda, 1,000,000 x 10 CSV", ours, "pandas and scikit-learn", theirs, 3)
