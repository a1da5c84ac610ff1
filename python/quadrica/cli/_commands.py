"""``quadrica fit`` and ``quadrica predict``."""

import ast
import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .. import _saving, _tasks, _text
from .._registry import create, methods
from ._cells import Cells
from ._layout import Layout
from ._reading import UNNAMED, read
from ._writing import check_paths, write_rows


class Roles(NamedTuple):
    """The columns that the user named."""

    target: str | None
    time: str | None
    group: str | None
    columns: list[str] | None


class Inputs(NamedTuple):
    X: pl.DataFrame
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


def configured(name: str, settings: list[str]) -> Any:
    model = create(name)
    options = model.get_params(deep=False)
    if "progress" in options:
        model.set_params(progress=sys.stderr.isatty())
    for setting in settings:
        option, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or option.partition("__")[0] not in options:
            raise ValueError(
                f"--set needs name=value, with one of {', '.join(options)}; got {setting!r}"
            )
        try:
            value = ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
        except (ValueError, SyntaxError):
            value = create(text) if option.endswith("estimator") else text
        model.set_params(**{option: value})
    return model


def _rows_of(groups: pl.Series) -> dict[Any, Any]:
    rows = (
        groups.alias("group")
        .to_frame()
        .with_row_index()
        .group_by("group", maintain_order=True)
        .agg("index")
    )
    return {group: np.array(index) for group, index in rows.iter_rows()}


def _fit_groups(
    model: Any, inputs: Inputs, groups: pl.Series
) -> tuple[dict[Any, Any], dict[Any, str]]:
    """One model a group. A group that is refused stops nothing."""
    from sklearn.base import clone

    fitted, refused = {}, {}
    for group, rows in _rows_of(groups).items():
        try:
            fitted[group] = clone(model).fit(inputs.X[rows], inputs.y[rows])
        except ValueError as error:
            refused[group] = str(error)
    if not fitted:
        raise ValueError(next(iter(refused.values())))
    return fitted, refused


def _results(
    task: str, model: Any, X: pl.DataFrame, groups: pl.Series | None, training: bool
) -> dict[str, Any]:
    if groups is None:
        return _tasks.results(task, model, X, training=training)
    fitted, known = np.full(len(X), np.nan), {str(group): one for group, one in model.items()}
    for group, rows in _rows_of(groups).items():
        if str(group) in known:
            fitted[rows] = known[str(group)].predict(X[rows])
        elif not training:
            print(f"warning: the model has no curve for the group {group!r}", file=sys.stderr)
    return {"fitted": fitted}


def _summary(model: Any) -> str:
    return model.summary() if hasattr(model, "summary") else repr(model)


def plain(value: Any) -> Any:
    """As JSON: what is not finite becomes null, and what is not data becomes text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float | str) else str(value)


def _attributes(model: Any) -> dict[str, Any]:
    """The fitted attributes that are small enough to read."""
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    values = {name[:-1]: getattr(model, name, None) for name in names}
    simple = (np.ndarray, np.generic, int, float, str)
    return {name: v for name, v in values.items() if isinstance(v, simple) and np.size(v) <= 1000}


def run_fit(
    name: str,
    file: str,
    layout: Layout,
    roles: Roles,
    settings: list[str],
    save: Path | None,
    output: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    check_paths([file], output, save, report)
    with ThreadPoolExecutor(1) as reader:
        # A large file is parsed while the method's libraries are imported.
        reading = reader.submit(read, file, layout) if file != "-" else None
        model, task = configured(name, settings), methods()[name].task
        cells = read(file, layout) if reading is None else reading.result()
    inputs = gather(task, cells, roles)
    refused: dict[Any, str] = {}
    options = model.get_params(deep=False)
    if inputs.groups is not None:
        model, refused = _fit_groups(model, inputs, inputs.groups)
        parts = [f"Group {group}\n{_summary(one)}" for group, one in model.items()]
        summary = "\n\n".join(
            parts + [f"Group {group} was not fitted: {why}" for group, why in refused.items()]
        )
    else:
        model.fit(*((inputs.X,) if inputs.y is None else (inputs.X, inputs.y)))
        summary = _summary(model)

    if save is not None:
        group = None if inputs.groups is None else inputs.groups.name
        _saving.write(model, save, {"task": task, "columns": inputs.X.columns, "group": group})
    if output is not None:
        write_rows(
            _typed(cells, inputs.X), _results(task, model, inputs.X, inputs.groups, True), output
        )
    if report is not None:
        from ._report import Section, write_report

        sections = [Section("", model, inputs.X, inputs.y)]
        if inputs.groups is not None:
            rows = _rows_of(inputs.groups)
            sections = [
                Section(str(g), one, inputs.X[rows[g]], inputs.y[rows[g]])
                for g, one in model.items()
            ]
        write_report(
            report, f"{name} on {Path(file).name}", inputs.lines(), summary, task, sections
        )
    if as_json:
        fitted = (
            _attributes(model)
            if inputs.groups is None
            else {g: _attributes(m) for g, m in model.items()}
        )
        facts = {"method": name, "task": task, "options": options, "rows": len(inputs.X)}
        facts |= {"columns_used": inputs.X.columns, "columns_left_out": inputs.left_out}
        print(
            json.dumps(
                plain(facts | {"fitted": fitted, "refused": refused, "summary": summary}), indent=2
            )
        )
    else:
        print(*inputs.lines(), "", summary, sep="\n")


def _typed(cells: Cells, X: pl.DataFrame) -> pl.DataFrame:
    """The input rows, with the columns that were used as they were understood."""
    whole = (c for c in X if c.dtype.is_float() and ((c == c.round()) & (c.abs() < 2**53)).all())
    return cells.frame.with_columns(X).with_columns(column.cast(pl.Int64) for column in whole)


def run_predict(
    path: Path, file: str, layout: Layout, columns: list[str] | None, output: Path | None
) -> None:
    check_paths([file, path], output)
    model, notes = _saving.read(path)
    if not notes:
        if (method := _saving.method_of(model)) is None:
            raise ValueError(f"{path} holds a {type(model).__name__}, which is not an estimator")
        notes = {"task": method.task, "columns": list(getattr(model, "feature_names_in_", []))}
    trained = notes["columns"]
    if not (columns or trained):
        raise ValueError(
            "the model was fitted without column names; give them in order with --columns"
        )
    cells, task = read(file, layout), notes["task"]
    names = [cells.name(name) for name in columns or trained]
    X = pl.DataFrame(
        [cells.times(n) if task == "curve" else cells.numbers(n, required=True) for n in names]
    )
    groups = cells.labels(cells.name(notes["group"])) if notes.get("group") else None
    renamed = X.rename(dict(zip(names, trained, strict=True))) if len(trained) == len(names) else X
    write_rows(_typed(cells, X), _results(task, model, renamed, groups, False), output)
