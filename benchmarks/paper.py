"""``python -m benchmarks.paper`` repeats the classification experiment of Gotoh and Takeda.

Every figure is a percentage of rows wrong, for the Bayes, likelihood and Mahalanobis rules. A row's
fold is its number modulo 10.
"""

import time

import numpy as np
import quadrica
from sklearn.model_selection import PredefinedSplit

from .datasets import Array, labelled

RULES = ("bayes", "likelihood", "mahalanobis")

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


def folds(rows: int) -> PredefinedSplit:
    return PredefinedSplit(np.arange(rows) % 10)


def search(X: Array, y: Array, rule: str) -> quadrica.EllipsoidClassifierCV:
    return quadrica.EllipsoidClassifierCV(rule=rule, cv=folds(len(X))).fit(X, y)


def nested_error(X: Array, y: Array, rule: str) -> float:
    """The honest error: each row is predicted by a search that never saw it."""
    wrong = (
        np.sum(search(X[train], y[train], rule).predict(X[test]) != y[test])
        for train, test in folds(len(X)).split()
    )
    return float(sum(wrong) / len(X))


def fisher_errors(X: Array, y: Array) -> Array:
    """The paper's baseline: the three rules on class means and 1/(m - 1) covariances."""
    classes, wrong = np.unique(y), np.zeros(len(RULES))
    for train, test in folds(len(X)).split():
        groups = [X[train][y[train] == label] for label in classes]
        shapes = [quadrica.Ellipsoid(rows.mean(axis=0), np.cov(rows.T)) for rows in groups]
        nearness = -0.5 * np.column_stack([shape.squared_distance(X[test]) for shape in shapes])
        likelihood = nearness + np.array([shape.log_det_Q for shape in shapes])
        bayes = likelihood + np.log([len(rows) for rows in groups])
        wrong += [
            np.sum(classes[g.argmax(axis=1)] != y[test]) for g in (bayes, likelihood, nearness)
        ]
    return wrong / len(X)


def main() -> None:
    print(__doc__)
    print("| data | best cell | paper | (rows wrong) | nested | Fisher baseline | paper |")
    print("|---|---|---|---|---|---|---|")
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
        print("|", " | ".join([name, ours, best, counts, nested, fisher, baseline]), "|")
    print(f"\nThe searches behind the best cells took {seconds:.2f} s in all.", *skipped, sep="\n")


if __name__ == "__main__":
    main()
