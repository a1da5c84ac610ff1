"""A check that plugin authors can run on their own method."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ._registry import create, methods
from ._saving import load, save
from ._tasks import SUPERVISED, results


def example(task: str) -> tuple[Any, Any]:
    """Small data that any method for this task should fit."""
    rng = np.random.default_rng(0)
    if task == "curve":
        t = np.arange(20.0)
        return t[:, None], 10 / (1 + np.exp(5 - t / 2)) + rng.uniform(0, 0.2, 20)
    y = np.arange(60) % 3 // 2
    return rng.standard_normal((60, 3)) + 5 * y[:, None], np.array(["a", "b"])[y]


def check_method(name: str) -> list[str]:
    """Try a registered method as the front end will use it. Gives one message for each problem.

    >>> check_method("lda")
    []
    """
    from sklearn.base import clone

    create(name)
    task = methods()[name].task
    (X, y), problems = example(task), []
    pristine = X.copy()

    def fitted(rows: Any = X) -> Any:
        return clone(create(name)).fit(*((rows, y) if task in SUPERVISED else (rows,)))

    def outputs(model: Any) -> dict[str, Any]:
        return results(task, model, X, training=True)

    def same(first: dict[str, Any], second: dict[str, Any]) -> bool:
        return all(np.array_equal(first[column], second[column]) for column in first)

    def round_trip() -> bool:
        with tempfile.TemporaryDirectory() as folder:
            save(model := fitted(), path := Path(folder, "model"))
            return same(outputs(model), outputs(load(path)))

    def refuses_infinity() -> bool:
        try:
            fitted(np.where(X.max() == X, np.inf, X))
        except ValueError:
            return True
        return False

    promises = {
        "give one result for each row": lambda: all(
            c.shape == (len(X),) for c in outputs(fitted()).values()
        ),
        "give the same results twice": lambda: same(outputs(fitted()), outputs(fitted())),
        "leave its input unchanged": lambda: np.array_equal(X, pristine),
        "refuse infinity with a ValueError": refuses_infinity,
        "give the same results after save and load": round_trip,
    }
    for promise, holds in promises.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                problem = "" if holds() else "it does not"
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        if problem:
            problems.append(f"{name} must {promise}, but {problem}")
    return problems
