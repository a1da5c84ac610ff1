"""``quadrica compare``."""

import sys
import time
import warnings
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track
from sklearn.model_selection import StratifiedKFold

from .. import _text
from .._labels import as_labels
from .._registry import create, each_method, methods
from ._inputs import Roles, gather
from ._json import print_json
from ._layout import Layout
from ._reading import read


def _cross_validate(name: str, X: Any, y: Any, folds: list[Any]) -> dict[str, Any]:
    start = time.perf_counter()
    with warnings.catch_warnings(record=True, action="always") as caught:
        right = [
            create(name).fit(X[train], y[train]).predict(X[test]) == y[test]
            for train, test in folds
        ]
    return {
        "method": name,
        "accuracy": float(np.concatenate(right).mean()),
        "fold_accuracies": [float(fold.mean()) for fold in right],
        "seconds": time.perf_counter() - start,
        "warning": str(caught[0].message) if caught else None,
    }


def _classifiers() -> list[str]:
    return [name for name, method in methods().items() if method.task == "classify"]


def run_compare(
    file: str, layout: Layout, roles: Roles, names: list[str] | None, count: int, as_json: bool
) -> None:
    for name in names or []:
        if not any(one.name == name and one.task == "classify" for one in each_method()):
            raise ValueError(
                f"{name!r} is not a classifier; there are: {', '.join(_classifiers())}"
            )
    inputs = gather("classify", read(file, layout), roles)
    X, codes = inputs.X.to_numpy(), as_labels(inputs.y, len(inputs.y)).codes.view(np.intp)
    count = min(count, max(2, int(np.bincount(codes).max())))
    folds = list(StratifiedKFold(count, shuffle=True, random_state=0).split(X, codes))
    scores, failures, console = [], {}, Console(stderr=True)
    for name in track(
        names or _classifiers(),
        "Comparing",
        console=console,
        transient=True,
        disable=not sys.stderr.isatty(),
    ):
        try:
            scores.append(_cross_validate(name, X, inputs.y, folds))
        except Exception as error:
            failures[name] = str(error)
    if not scores:
        raise ValueError("; ".join(f"{name}: {why}" for name, why in failures.items()))
    scores.sort(key=lambda score: -score["accuracy"])
    if as_json:
        facts = {
            "columns_used": inputs.X.columns,
            "columns_left_out": inputs.left_out,
            "folds": count,
        }
        print_json(facts | {"scores": scores, "failed": failures})
        return
    rows = (
        [
            s["method"],
            f"{s['accuracy']:.1%}",
            f"{np.std(s['fold_accuracies'], ddof=1):.1%}",
            f"{s['seconds']:.2f}",
        ]
        for s in scores
    )
    print(
        *inputs.lines(),
        f"\nAccuracy on held-out rows, in the same {count} stratified folds",
        sep="\n",
    )
    print(_text.table(["method", "accuracy", "sd of folds", "seconds"], rows))
    notes = [f"{s['method']} warned: {s['warning']}" for s in scores if s["warning"]]
    print(*notes, *(f"{name} was not fitted: {why}" for name, why in failures.items()), sep="\n")
