"""Makes many jobs of one operation: three sizes, each interface, and the crate without Python."""

import json
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.datasets import Array

from .cases import INTERFACES, KINDS, Case, unseen
from .job import WIDTH, Contest, Job, Timed

#: Seconds for each side. It is short because the sweeps have hundreds of rows.
BUDGET = 0.04
Operation = Callable[[Case], Contest]
#: From a case and our answer, the numbers that ``rust/quadrica/examples/width.rs`` should print.
Expected = Callable[[Case, Any], Any]


def swept(name: str, case: Case, interface: str, operation: Operation, needs_r: bool) -> Job:
    title = f"{name}, {case.size}, {case.kind}, {interface}"
    return Job(title, partial(operation, case), budget=BUDGET, group=WIDTH, needs_r=needs_r)


@dataclass(frozen=True)
class Sweep:
    """A method's inputs: tiny, usual, and ten times the usual rows."""

    method: str
    #: The shapes of the tiny and the usual input.
    shapes: tuple[tuple[int, int], tuple[int, int]]
    #: The tiny input's kind of data. The larger inputs take the next two of ``KINDS``.
    first_kind: str
    classes: int = 1
    needs_r: bool = False
    rust_input: Callable[[Case], Array] = attrgetter("plain")

    def sizes(self, step: str, operation: Operation, rust: Expected | None = None) -> Iterator[Job]:
        """Arrays at each size. With ``rust``, the crate alone too."""
        name = f"{self.method} {step}"
        for case in self._cases():
            yield swept(name, case, "array", operation, self.needs_r)
            if rust:
                in_rust = partial(self._in_rust, name, operation, rust)
                yield swept(name, case, "Rust", in_rust, self.needs_r)

    def full(self, step: str, operation: Operation, rust: Expected | None = None) -> Iterator[Job]:
        """``sizes``, and then every other interface at the usual size."""
        yield from self.sizes(step, operation, rust)
        for interface in INTERFACES:
            if interface != "array" and (interface != "string labels" or self.classes > 1):
                case = replace(self._cases()[1], interface=interface)
                yield swept(f"{self.method} {step}", case, interface, operation, self.needs_r)

    def _cases(self) -> list[Case]:
        tiny, (m, n) = self.shapes
        kinds = [*KINDS, *KINDS][list(KINDS).index(self.first_kind) :]
        pairs = zip(kinds, [tiny, (m, n), (10 * m, n)], strict=False)
        return [Case(kind, *shape, self.classes, source=unseen) for kind, shape in pairs]

    def _in_rust(self, name: str, operation: Operation, expected: Expected, case: Case) -> Contest:
        """The same peers. The crate must give Python's answer, which must pass its own check."""
        python = operation(case)

        def check(numbers: Array, theirs: Any) -> object:
            answer = python.ours()
            return python.check(answer, theirs) and case.close(numbers, expected(case, answer))

        labels = case.codes if case.classes > 1 else []
        ours = partial(_run_example, name, self.rust_input(case), labels)
        return python._replace(ours=ours, check=check)


@cache
def _example() -> str:
    command = (
        "cargo build --locked --release --example width --message-format json-render-diagnostics"
    )
    printed = subprocess.check_output(command.split(), cwd=Path(__file__).parent.parent, text=True)
    return next(filter(None, (json.loads(line).get("executable") for line in printed.splitlines())))


def _run_example(name: str, X: Array, labels: Any) -> Timed:
    command = [_example(), name, *map(str, X.shape), str(BUDGET)]
    printed = subprocess.check_output(command, input=np.append(X, labels).astype("<f8").tobytes())
    seconds, *answer = np.frombuffer(printed, "<f8")
    return Timed(seconds, answer)
