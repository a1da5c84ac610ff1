"""The width benchmark's whole processes: each reads a CSV file, and gives its result."""

import json
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import quadrica
from scipy.stats import spearmanr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from .width_cases import Case
from .width_contest import Contest, mostly_equal, same_partition
from .width_growth import readings

READING = "reading and writing"
_PYTHON = """
import numpy as np, polars as pl
frame = pl.read_csv("rows.csv")
X, y = frame.select(pl.col("^x.*$")).to_numpy(), frame.get_column("y", default=None)
{}
frame.with_columns(result=pl.Series(result)).write_csv("theirs.csv")
"""
_R = (
    "X <- read.csv('rows.csv'); set.seed(1); {}; X$result <- mahalanobis(X, center, S);"
    "write.csv(X, 'theirs.csv', row.names = FALSE)"
)
_MCD = "fit <- robustbase::covMcd(X); center <- fit$raw.center; S <- fit$raw.cov"
_MVE = "fit <- rrcov::CovMve(X); center <- fit@raw.center; S <- fit@raw.cov"
_GAUSSIAN = """
Z = (X - X.mean(axis=0)) @ np.linalg.inv(np.linalg.cholesky(np.cov(X.T, bias=True))).T
result = np.linalg.norm(Z, axis=1)
"""
_WARD = """
import fastcluster; from scipy.cluster.hierarchy import fcluster
result = fcluster(fastcluster.linkage_vector(X, "ward"), 2, "maxclust")
"""
_GROWTH = """
from scipy.optimize import curve_fit
curve = lambda t, K, a, midpoint: K / (1 + np.exp(-a * (t - midpoint)))
result = curve(X[:, 0], *curve_fit(curve, X[:, 0], y.to_numpy(), [500, 0.1, 40])[0])
"""
_FOLDS = """
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
folds = StratifiedKFold(10, shuffle=True, random_state=0)
print(cross_val_score(LinearDiscriminantAnalysis("lsqr"), X, y.to_numpy(), cv=folds).mean())
raise SystemExit
"""


def _sklearn(module: str, model: str) -> str:
    return f"from sklearn import {module}\nresult = {module}.{model}.fit(X, y).predict(X)"


def _near(ours: Any, theirs: Any) -> bool:
    return np.allclose(ours, theirs, rtol=1e-3)


def _same_order(ours: Any, theirs: Any) -> bool:
    return spearmanr(ours, theirs).statistic > 0.8


class Command(NamedTuple):
    """A peer's name and script. With no check, the result must be the library's own."""

    peer: str
    script: str
    agree: Callable[[Any, Any], bool] | None
    case: Case


_PLAIN, _TWO = Case("heavy-tailed", 40_000, 13, 1), Case("correlated", 40_000, 13, 2)
_FOUR, _FEW = Case("clumped", 40_000, 13, 4), Case("correlated", 3_000, 7, 1)
_SKLEARN = "polars and scikit-learn"
_LDA = _sklearn("discriminant_analysis", "LinearDiscriminantAnalysis('lsqr')")
_QDA = _sklearn("discriminant_analysis", "QuadraticDiscriminantAnalysis(solver='eigen')")
COMMANDS = {
    "fit gaussian": Command("polars and NumPy", _GAUSSIAN, _near, _PLAIN),
    "fit cmve": Command(READING, "result = X[:, 0]", None, _PLAIN),
    "fit mcd": Command("R robustbase", _MCD, _same_order, _FEW),
    "fit mve": Command("R rrcov", _MVE, _same_order, _FEW),
    "fit outliers": Command("R robustbase", _MCD, _same_order, _FEW),
    "fit lda": Command(_SKLEARN, _LDA, mostly_equal, _FOUR),
    "fit qda": Command(_SKLEARN, _QDA, mostly_equal, _FOUR),
    "fit fisher": Command(_SKLEARN, _LDA, None, _TWO),
    "fit least-squares": Command(
        _SKLEARN, _sklearn("linear_model", "RidgeClassifier(1e-9)"), mostly_equal, _FOUR
    ),
    "fit perceptron": Command(_SKLEARN, _sklearn("linear_model", "Perceptron()"), None, _TWO),
    "fit prototype": Command(
        _SKLEARN, _sklearn("neighbors", "NearestCentroid()"), mostly_equal, _FOUR
    ),
    "fit ellipsoid-classifier": Command(_SKLEARN, _QDA, mostly_equal, _FOUR),
    "fit ellipsoid-classifier-cv": Command(READING, "result = y", None, Case("tied", 2_000, 6, 3)),
    "fit ward": Command(
        "polars and fastcluster", _WARD, same_partition, Case("clumped", 1_800, 6, 1)
    ),
    "fit growth": Command("polars and curve_fit", _GROWTH, _near, Case("tied", 73, 1, 1)),
    "compare lda": Command(_SKLEARN, _FOLDS, _near, _FOUR),
    "predict lda": Command(
        _SKLEARN,
        "import pickle; result = pickle.load(open('model.pickle', 'rb')).predict(X)",
        mostly_equal,
        _FOUR,
    ),
}


def contest(job: str, folder: Path) -> Contest:
    (verb, name), (peer, script, agree, case) = job.split(), COMMANDS[job]
    X, y, options = case.plain, None, []
    if name == "growth":
        t, y = readings(case)
        X, options = t[:, None], ["--time", "x0", "--target", "y"]
    elif case.classes > 1:
        y, options = case.codes, ["--target", "y"]
    frame = pl.DataFrame(X, [f"x{j}" for j in range(case.n)], orient="row")
    (frame if y is None else frame.with_columns(y=y)).write_csv(folder / "rows.csv")
    arguments = [verb, name, "rows.csv", *options, "--output", "ours.csv"]
    if verb == "compare":
        arguments = [verb, "rows.csv", *options, "--methods", name, "--json"]
    if verb == "predict":
        quadrica.save(quadrica.create(name).fit(frame, y), folder / "model.quadrica")
        model = LinearDiscriminantAnalysis("lsqr").fit(X, y)
        (folder / "model.pickle").write_bytes(pickle.dumps(model))
        arguments = [verb, "model.quadrica", "rows.csv", "--output", "ours.csv"]

    def run(*command: str) -> bytes:
        return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout

    def check(printed: bytes, peer_printed: bytes) -> bool:
        if verb == "compare":
            return _near(json.loads(printed)["scores"][0]["accuracy"], float(peer_printed))
        ours, theirs = (
            pl.read_csv(folder / file).to_series(case.n + (y is not None)).to_numpy()
            for file in ("ours.csv", "theirs.csv")
        )
        if agree:
            return agree(ours, theirs)
        own = quadrica.create(name).fit(X, y)
        return _near(ours, np.sqrt(own.mahalanobis(X)) if y is None else own.predict(X))

    theirs = sys.executable, "-c", _PYTHON.format(script)
    if peer.startswith("R "):
        theirs = "Rscript", "-e", _R.format(script)
    ours = sys.executable, "-m", "quadrica", *arguments
    return Contest(lambda: run(*ours), {peer: lambda: run(*theirs)}, check)
