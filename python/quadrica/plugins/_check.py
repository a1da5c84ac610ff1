"""A check that plugin authors can run on their own method."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# Saving is built on the registry, so it is tried as a user would reach it.
import quadrica

from ._registry import method_named
from ._tasks import Results, Task


def example(task: Task) -> tuple[Any, Any]:
    """Small data that any method for this task should fit."""
    rng = np.random.default_rng(0)
    if task.is_timed:
        t = np.arange(20.0)
        return t[:, None], 10 / (1 + np.exp(5 - t / 2)) + rng.uniform(0, 0.2, 20)
    codes = np.arange(60) % 3 // 2
    X = rng.standard_normal((60, 3)) + 5 * codes[:, None]
    return X, X.sum(axis=1) + codes if task.target == "numbers" else np.array(["a", "b"])[codes]


class _Trial:
    """Each public method is one promise, and says whether it holds."""

    def __init__(self, name: str) -> None:
        self._method = method_named(name)
        self._task = self._method.definition
        self._X, self._y = example(self._task)
        self._pristine = self._X.copy()

    def _fitted(self, X: Any) -> Any:
        from sklearn.base import clone

        return self._task.fit(clone(self._method.factory()), X, self._y)

    def _results(self, model: Any) -> Results:
        return self._task.apply(model, self._X, training=True)

    def _agree(self, first: Any, second: Any) -> bool:
        ours = self._results(first)
        theirs = self._results(second)
        return all(np.array_equal(ours[column], theirs[column]) for column in ours)

    def fills_each_row(self) -> bool:
        columns = self._results(self._fitted(self._X)).values()
        return all(column.shape == (len(self._X),) for column in columns)

    def repeats(self) -> bool:
        return self._agree(self._fitted(self._X), self._fitted(self._X))

    def leaves_input(self) -> bool:
        return np.array_equal(self._X, self._pristine)

    def refuses_infinity(self) -> bool:
        try:
            self._fitted(np.where(self._X.max() == self._X, np.inf, self._X))
        except ValueError:
            return True
        return False

    def survives_saving(self) -> bool:
        model = self._fitted(self._X)
        with tempfile.TemporaryDirectory() as folder:
            quadrica.save(model, path := Path(folder, "model"))
            return self._agree(model, quadrica.load(path))


def _problem(holds: Callable[[], bool]) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return None if holds() else "it does not"
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def check_method(name: str) -> list[str]:
    """Try a registered method as the front end will use it. Gives one message for each problem.

    >>> check_method("lda")
    []
    """
    trial = _Trial(name)
    promises = {
        "give one result for each row": trial.fills_each_row,
        "give the same results twice": trial.repeats,
        "leave its input unchanged": trial.leaves_input,
        "refuse infinity with a ValueError": trial.refuses_infinity,
        "give the same results after save and load": trial.survives_saving,
    }
    problems = {promise: _problem(holds) for promise, holds in promises.items()}
    return [f"{name} must {promise}, but {why}" for promise, why in problems.items() if why]
