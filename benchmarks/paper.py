"""``python -m benchmarks.paper`` repeats the classification experiment of Gotoh and Takeda.

Every figure is a percentage of rows wrong, for the Bayes, likelihood and Mahalanobis rules. A row's
fold is its number modulo 10.
"""

import time

import numpy as np
import quadrica
from sklearn.model_selection import cross_val_predict
from sklearn.utils.parallel import Parallel, delayed

from tests.support.datasets import Array, labelled
from tests.support.paper import RULES, fisher_errors, folds, search

#: The paper's best cells, and its Fisher baseline.
PUBLISHED = {
    "heart": ("16.67, 16.67, 16.30", "17.04, 17.04, 17.04"),
    "liver": ("33.04, 32.75, 29.86", "42.03, 42.61, 29.86"),
    "diabetes": ("23.70, 23.44, 22.92", "26.30, 27.08, 32.90"),
    "cancer": ("4.04, 4.22, 11.25", "4.04, 4.39, 12.83"),
    "cancer-3": ("3.69, 3.51, 2.99", "3.87, 4.22, 8.61"),
    "iris": ("2.00, 2.00, 2.00", "2.00, 2.00, 2.67"),
    "wine": ("0.00, 0.00, 0.00", "0.56, 0.56, 1.69"),
    "vehicle": ("13.95, 13.83, 14.07", "14.89, 14.89, 15.37"),
}


#: Its nu-SVM, linear and RBF.
PUBLISHED_SVM = dict(
    zip(
        PUBLISHED,
        [
            "15.56, 14.44",
            "38.50, 24.92",
            "23.96, 22.66",
            "5.98, 4.40",
            "7.04, 6.86",
            "1.33, 1.33",
            "7.81, 7.81",
            "28.59, 17.86",
        ],
        strict=True,
    )
)


def nested_error(X: Array, y: Array, rule: str) -> float:
    """The honest error: each row is predicted by a search that never saw it."""
    wrong = (
        np.sum(search(X[train], y[train], rule).predict(X[test]) != y[test])
        for train, test in folds(len(X)).split()
    )
    return float(sum(wrong) / len(X))


def svm_errors(X: Array, y: Array) -> list[float]:
    """The best cell of the nu-SVM plugin's grid: 11 values of nu, and 10 widths for the RBF."""

    def error(**options: object) -> float:
        try:
            model = quadrica.create("nu-svm", **options)
            return float(np.mean(cross_val_predict(model, X, y, cv=folds(len(X))) != y))
        except ValueError:  # This nu is infeasible for these class sizes.
            return 1.0

    nus, widths = np.linspace(0.1, 0.8, 11), np.logspace(-2, 1, 10) / X.shape[1]
    grids = [{"kernel": "linear"}], [{"gamma": width} for width in widths]
    with Parallel(n_jobs=-1) as run:
        return [
            min(run(delayed(error)(nu=nu, **cell) for nu in nus for cell in grid)) for grid in grids
        ]


def main() -> None:
    print(__doc__)
    print("| data | best cell | paper | (rows wrong) | nested | Fisher | paper | SVM | paper |")
    print("|---" * 9 + "|")
    seconds, skipped = 0.0, []
    quadrica.EllipsoidClassifierCV()  # imported here, so that importing is not timed
    for name, (best, baseline) in PUBLISHED.items():
        try:
            X, y = labelled(name)
        except FileNotFoundError as error:
            skipped.append(f"Skipped: {error}")
            continue
        start = time.perf_counter()
        errors = [search(X, y, rule).selection_error_ for rule in RULES]
        seconds += time.perf_counter() - start
        counts = ", ".join(f"{error * len(X):.0f}" for error in errors)
        ours, nested, fisher = (
            ", ".join(f"{100 * error:.2f}" for error in group)
            for group in (errors, [nested_error(X, y, rule) for rule in RULES], fisher_errors(X, y))
        )
        svm = "no plugin"
        if "nu-svm" in quadrica.methods():
            svm = ", ".join(f"{100 * error:.2f}" for error in svm_errors(X, y))
        cells = name, ours, best, counts, nested, fisher, baseline, svm, PUBLISHED_SVM[name]
        print("|", " | ".join(cells), "|", flush=True)
    print(f"\nThe searches behind the best cells took {seconds:.2f} s in all.", *skipped, sep="\n")


if __name__ == "__main__":
    main()
