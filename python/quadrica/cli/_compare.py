"""``quadrica compare``."""

import sys
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import track
from sklearn.model_selection import StratifiedKFold

from ..base import Table, formatting
from ..base.checks import as_labels
from ..plugins import TASKS, each_method, methods
from ._commands import configured
from ._fitted import for_each_group, headed, refusals, stacked
from ._inputs import Inputs
from ._json import print_json
from ._sources import File, Place, Training
from ._terminal import say
from .tables.design import title
from .tables.roles import Options
from .tables.writing import check_paths, write_table


class Comparison(NamedTuple):
    """Best first."""

    folds: int
    scores: list[dict[str, Any]]
    failed: dict[str, str]

    def table(self) -> Table:
        columns = {
            "accuracy": [score["accuracy"] for score in self.scores],
            "sd of folds": [np.std(score["fold_accuracies"], ddof=1) for score in self.scores],
            "seconds": [score["seconds"] for score in self.scores],
        }
        return Table(columns, [score["method"] for score in self.scores], "method")

    def lines(self) -> list[str]:
        table = self.table()
        rows = (
            [score["method"], f"{accuracy:.1%}", f"{spread:.1%}", f"{seconds:.2f}"]
            for score, (accuracy, spread, seconds) in zip(self.scores, table.values, strict=True)
        )
        return [
            f"Accuracy on held-out rows, in the same {self.folds} stratified folds",
            formatting.table([table.heading, *table.columns], rows),
            *(f"{s['method']} warned: {s['warning']}" for s in self.scores if s["warning"]),
            *(f"{name} was not fitted: {why}" for name, why in self.failed.items()),
        ]


def _cross_validate(name: str, missing: str, X: Any, y: Any, folds: list[Any]) -> dict[str, Any]:
    start = time.perf_counter()
    right = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        for train, test in folds:
            model = configured(name, [], missing).fit(X[train], y[train])
            right.append(model.predict(X[test]) == y[test])
    return {
        "method": name,
        "accuracy": float(np.concatenate(right).mean()),
        "fold_accuracies": [float(fold.mean()) for fold in right],
        "seconds": time.perf_counter() - start,
        "warning": str(caught[0].message) if caught else None,
    }


def _compare(names: list[str], missing: str, rows: Training, most_folds: int) -> Comparison:
    X = rows.X.to_numpy()
    codes = as_labels(rows.y, len(X)).codes.view(np.intp)
    if (count := min(most_folds, int(np.bincount(codes).max()))) < 2:
        raise ValueError("each class has only one row, so none can be held out")
    # A class with fewer rows than there are folds is simply absent from some of them.
    with warnings.catch_warnings(action="ignore"):
        folds = list(StratifiedKFold(count, shuffle=True, random_state=0).split(X, codes))
    scores = []
    failures = {}
    bar: dict[str, Any] = {"console": Console(stderr=True), "disable": not sys.stderr.isatty()}
    for name in track(names, "Comparing", transient=True, **bar):
        try:
            scores.append(_cross_validate(name, missing, X, rows.y, folds))
        except Exception as error:
            failures[name] = str(error)
    if not scores:
        raise ValueError("; ".join(f"{name}: {why}" for name, why in failures.items()))
    return Comparison(count, sorted(scores, key=lambda score: -score["accuracy"]), failures)


def _classifiers(names: list[str]) -> list[str]:
    def known() -> list[str]:
        return [name for name, method in methods().items() if method.task == "classify"]

    for name in names:
        if not any(one.name == name and one.task == "classify" for one in each_method()):
            raise ValueError(f"{name!r} is not a classifier; there are: {', '.join(known())}")
    return names or known()


def run_compare(
    place: Place, options: Options, names: list[str], folds: int, table: Path | None, as_json: bool
) -> None:
    check_paths([place.file], [table])
    if place.is_partitioned:
        raise ValueError(f"{place.file} is a folder, but compare needs one file")
    names = _classifiers(names)
    source = File(place)
    inputs = Inputs(TASKS["classify"], source, options)
    found, refused = for_each_group(
        inputs.keys, lambda key: _compare(names, options.missing, source.training(key), folds)
    )
    if table is not None:
        tables = {key: one.table() for key, one in found.items()}
        write_table(stacked(tables, inputs.design.groups), table)
    if as_json:
        by_group = {
            "by_group": {title(k): one._asdict() for k, one in found.items()},
            "refused": refused,
        }
        return print_json(inputs.facts() | (found[()]._asdict() if () in found else by_group))
    sections = [headed(key, "\n".join(one.lines())) for key, one in found.items()]
    say(*inputs.lines(), "", "\n\n".join(sections + refusals(refused)))
