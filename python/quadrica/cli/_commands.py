"""``quadrica fit`` and ``quadrica predict``."""

import ast
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from .. import _saving, _tasks
from .._registry import create, method_named, methods
from ._cells import Cells
from ._fitted import Grouped, Part, Whole, results
from ._inputs import Inputs, Roles, gather
from ._json import print_json
from ._layout import Layout
from ._reading import read
from ._writing import check_paths, write_rows


class Source(NamedTuple):
    """Where the table is."""

    file: str
    layout: Layout
    scheduler: str | None

    @property
    def is_partitioned(self) -> bool:
        return self.scheduler is not None or Path(self.file).is_dir()


class Outputs(NamedTuple):
    save: Path | None
    rows: Path | None
    report: Path | None
    as_json: bool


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


def run_fit(name: str, source: Source, roles: Roles, settings: list[str], outputs: Outputs) -> None:
    if source.is_partitioned:
        return _fit_folder(name, source, roles, settings, outputs)
    file, layout = source[:2]
    check_paths([file], outputs.rows, outputs.save, outputs.report)
    with ThreadPoolExecutor(1) as reader:
        # A large file is parsed while the method's libraries are imported.
        reading = reader.submit(read, file, layout) if file != "-" else None
        model, task = configured(name, settings), method_named(name).task
        cells = read(file, layout) if reading is None else reading.result()
    inputs, options = gather(task, cells, roles), model.get_params(deep=False)
    fitted = (Whole if inputs.groups is None else Grouped)(model, inputs)
    _save(name, fitted, inputs, outputs.save)
    if outputs.rows is not None:
        columns = results(task, fitted.model, inputs.X, inputs.groups, True)
        write_rows(_typed(cells, inputs.X), columns, outputs.rows)
    _tell(name, source, options, fitted, fitted.parts, inputs, outputs)


def _fit_folder(
    name: str, source: Source, roles: Roles, settings: list[str], outputs: Outputs
) -> None:
    from ._folder import Folder, check_output, cluster, write_parts

    model, method = configured(name, settings), method_named(name)
    if not method.distributed:
        known = ", ".join(one.name for one in methods().values() if one.distributed)
        raise ValueError(
            f"{name} is not distributed, so it needs one file. These take a folder: {known}"
        )
    check_paths([source.file], None, outputs.rows, outputs.save, outputs.report)
    if outputs.rows is not None:
        check_output(outputs.rows, source.file)
    with cluster(source.scheduler):
        folder = Folder(source.file)
        inputs = gather(method.task, folder, roles)
        target = [] if inputs.y is None else [folder.name(roles.target or "")]
        rows = folder.rows(None if outputs.rows else inputs.X.columns + target)
        inputs = inputs._replace(X=rows[inputs.X.columns], y=rows[target[0]] if target else None)
        options, fitted = model.get_params(deep=False), Whole(model, inputs)
        _save(name, fitted, inputs, outputs.save)
        if outputs.rows is not None:
            write_parts(rows, results(method.task, model, inputs.X, None, True), outputs.rows)
        _tell(name, source, options, fitted, [], inputs, outputs)


def _save(name: str, fitted: Whole | Grouped, inputs: Inputs, path: Path | None) -> None:
    if path is not None:
        group = None if inputs.groups is None else inputs.groups.name
        notes = {"task": method_named(name).task, "columns": list(inputs.X.columns), "group": group}
        _saving.write(fitted.model, path, notes)


def _tell(
    name: str,
    source: Source,
    options: dict[str, Any],
    fitted: Whole | Grouped,
    pictured: list[Part],
    inputs: Inputs,
    outputs: Outputs,
) -> None:
    task, summary = method_named(name).task, fitted.summary()
    if outputs.report is not None:
        from ._report import write_report

        title = f"{name} on {Path(source.file).name}"
        write_report(outputs.report, title, inputs.lines(), summary, task, pictured)
    if not outputs.as_json:
        return print(*inputs.lines(), "", summary, sep="\n")
    facts = {"method": name, "task": task, "options": options, "rows": len(inputs.X)}
    facts |= {"columns_used": list(inputs.X.columns), "columns_left_out": inputs.left_out}
    print_json(
        facts | {"fitted": fitted.attributes(), "refused": fitted.refused, "summary": summary}
    )


def _typed(cells: Cells, X: pl.DataFrame) -> pl.DataFrame:
    """The input rows, with the columns that were used as they were understood."""
    whole = (c for c in X if c.dtype.is_float() and ((c == c.round()) & (c.abs() < 2**53)).all())
    return cells.frame.with_columns(X).with_columns(column.cast(pl.Int64) for column in whole)


def run_predict(path: Path, source: Source, columns: list[str] | None, output: Path | None) -> None:
    check_paths([source.file, path], *([None, output] if source.is_partitioned else [output]))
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
    if source.is_partitioned:
        return _predict_folder(model, notes, source, columns or trained, output)
    cells, task = read(source.file, source.layout), notes["task"]
    names = [cells.name(name) for name in columns or trained]
    X = pl.DataFrame(
        [cells.times(n) if task == "curve" else cells.numbers(n, required=True) for n in names]
    )
    groups = cells.labels(cells.name(notes["group"])) if notes.get("group") else None
    renamed = X.rename(dict(zip(names, trained, strict=True))) if len(trained) == len(names) else X
    write_rows(_typed(cells, X), results(task, model, renamed, groups, False), output)


def _predict_folder(
    model: Any, notes: dict[str, Any], source: Source, columns: list[str], output: Path | None
) -> None:
    from ._folder import Folder, check_output, cluster, write_parts

    check_output(output, source.file)
    assert output is not None
    if notes.get("group"):
        raise ValueError("a model with one curve for each group needs one file, not a folder")
    with cluster(source.scheduler):
        folder = Folder(source.file)
        names = [folder.name(name) for name in columns]
        write_parts(folder.rows(), partial(_predict_part, notes["task"], model, names), output)


def _predict_part(task: str, model: Any, names: list[str], part: Any) -> dict[str, Any]:
    X, trained = part[names], getattr(model, "feature_names_in_", [])
    renamed = X.set_axis(trained, axis=1) if len(trained) == len(names) else X
    return _tasks.results(task, model, renamed, training=False)
