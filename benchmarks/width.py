"""Every method and operation beside its fastest peer, at three sizes and through each interface.

The tables of jobs are in the ``width_*`` modules. A row's name gives the method, the operation, the
shape, the kind of data and the interface, and both sides are given the same input object.
"""

import json
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from . import width_classifiers, width_commands, width_growth, width_scatter, width_ward
from .harness import Row, timed
from .robust import has_r
from .width_cases import INTERFACES, KINDS, Case
from .width_contest import GRAM, Contest, Method, Timed

#: Seconds for each side of a row. A call that takes over four times as long is timed once.
BUDGET = 0.04
TABLES = width_scatter, width_classifiers, width_ward, width_growth
#: The jobs that ``rust/quadrica/examples/width.rs`` has too.
IN_RUST = {
    *("ellipsoid enclosing", "ellipsoid beta 0.8", "gaussian fit", "mcd fit", "mve fit"),
    *("ward tree", "growth logistic", "growth batch", "fisher fit", "perceptron fit"),
    *(
        f"{name} {step}"
        for name in ("lda", "qda", "least-squares", "prototype", "ellipsoid-classifier")
        for step in ("fit", "predict")
    ),
}


def _measure(job: str, prepare: Callable[[], Contest]) -> tuple[Row, Any]:
    """The row, and what the Rust example should print for it."""
    with warnings.catch_warnings(action="ignore"):
        contest = prepare()
        seconds, answer = timed(contest.ours, BUDGET)
        results = {}
        for name, peer in contest.peers.items():
            result = Timed(*timed(peer, BUDGET))
            results[name] = result.answer if isinstance(result.answer, Timed) else result
        peer = min(results, key=lambda name: results[name].seconds)
        wrong = not contest.agree(answer, results[peer].answer)
        expected = contest.in_rust and contest.in_rust(answer)
    yardstick = peer in (GRAM, width_commands.READING)
    return Row(job, seconds, peer, results[peer].seconds, None, yardstick, wrong), expected


@cache
def _example() -> str:
    command = (
        "cargo build --locked --release --example width --message-format json-render-diagnostics"
    )
    printed = subprocess.check_output(command.split(), cwd=Path(__file__).parent.parent, text=True)
    return next(filter(None, (json.loads(line).get("executable") for line in printed.splitlines())))


def _in_rust(job: str, case: Case, name: str, row: Row, expected: Any) -> Row:
    """The crate alone, beside the array row's peer. It must give that row's checked answer."""
    X = width_growth.readings(case) if job.startswith("growth") else case.plain
    labels = case.codes if case.classes > 1 else []
    command = [_example(), job, *map(str, X.shape), str(BUDGET)]
    printed = subprocess.check_output(command, input=np.append(X, labels).astype("<f8").tobytes())
    seconds, *answer = np.frombuffer(printed, "<f8")
    return replace(row, job=name, ours=seconds, wrong=row.wrong or not case.close(answer, expected))


def _cases(method: Method, turn: int, main: bool) -> Iterator[Case]:
    """The kinds of data take turns, so that each method meets three of the four."""
    kinds, (tiny, (m, n)) = list(KINDS), method.shapes
    for size, shape in enumerate([tiny, (m, n), (10 * m, n)]):
        case = Case(kinds[(turn + size) % len(kinds)], *shape, method.classes)
        yield case
        if main and size == 1:
            skipped = {"array", "string labels" if method.classes == 1 else ""}
            yield from (replace(case, interface=i) for i in INTERFACES if i not in skipped)


def _name(job: str, case: Case, interface: str) -> str:
    return f"{job}, {case.m:,} x {case.n}, {case.kind}, {interface}"


def _library(method: Method, turn: int, wanted: Callable[[str], bool]) -> Iterator[Row]:
    for step, operation in (method.main | method.others).items():
        job = f"{method.name} {step}"
        for case in _cases(method, turn, step in method.main):
            name, rust = _name(job, case, case.interface), _name(job, case, "Rust")
            in_rust = job in IN_RUST and case.interface == "array" and wanted(rust)
            if (wanted(name) or in_rust) and (not method.needs_r or has_r()):
                row, expected = _measure(name, partial(operation, case))
                yield row
                if in_rust:
                    yield _in_rust(job, case, rust, row, expected)


def rows(wanted: Callable[[str], bool] = lambda _: True) -> Iterator[Row]:
    for turn, method in enumerate(method for table in TABLES for method in table.METHODS):
        yield from _library(method, turn, wanted)
    for job, command in width_commands.COMMANDS.items():
        name = _name(f"quadrica {job}", command.case, "command line")
        if wanted(name) and (not command.peer.startswith("R ") or has_r()):
            with tempfile.TemporaryDirectory() as folder:
                yield _measure(name, partial(width_commands.contest, job, Path(folder)))[0]
