"""Which columns of a table a method is fitted to."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .. import _text
from ._cells import Cells
from ._reading import UNNAMED


class Roles(NamedTuple):
    """The columns that the user named."""

    target: str | None
    time: str | None
    group: str | None
    columns: list[str] | None


class Inputs(NamedTuple):
    #: A polars or a Dask data frame.
    X: Any
    y: Any
    groups: pl.Series | None
    #: Why each other column was not used.
    left_out: dict[str, str]

    def lines(self) -> list[str]:
        left_out = (f"{name} ({why})" for name, why in self.left_out.items())
        lines = [f"Rows: {len(self.X)}", f"Columns used: {_text.listing(self.X.columns, 60)}"]
        return [*lines, f"Columns left out: {_text.listing(left_out, 60) or 'none'}"]


def gather(task: str, cells: Cells, roles: Roles) -> Inputs:
    """The columns that a method with this task is fitted to."""
    wanted = {"classify": ["target"], "curve": ["time", "target"]}.get(task, [])
    if missing := [f"--{role}" for role in wanted if getattr(roles, role) is None]:
        raise ValueError(
            f"this method needs {' and '.join(missing)}; the columns are {cells.frame.columns}"
        )
    if task != "curve" and (roles.time or roles.group):
        raise ValueError("--time and --group are only for curves")
    target, time, group = (None if name is None else cells.name(name) for name in roles[:3])
    taken = {name: f"the {role}" for name, role in ((target, "target"), (group, "group")) if name}
    y = None
    if task == "curve" and time and target:
        X, readings = cells.times(time).to_frame(), cells.numbers(target, required=True, gaps=True)
        y = np.asarray(readings)
    else:
        chosen = [cells.name(name) for name in roles.columns or []]
        if target in chosen or len(set(chosen)) < len(chosen):
            raise ValueError("--columns must name each column once, and not the target")
        names = chosen or [
            n for n in cells.frame.columns if n not in taken and n != UNNAMED.format(1)
        ]
        found = [cells.numbers(name, required=bool(chosen)) for name in names]
        X = pl.DataFrame([column for column in found if column is not None])
        if X.is_empty():
            raise ValueError(f"no column holds numbers; the columns are {cells.frame.columns}")
        if task == "classify" and target:
            y = cells.labels(target).to_numpy()
    why = "not chosen" if roles.columns or task == "curve" else "not numbers"
    taken[UNNAMED.format(1)] = "row labels"
    left_out = {name: taken.get(name, why) for name in cells.frame.columns if name not in X.columns}
    return Inputs(X, y, None if group is None else cells.labels(group), left_out)
