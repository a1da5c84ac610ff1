"""Rows with their results, as a file."""

import os
import sys
from collections.abc import Container
from pathlib import Path
from typing import Any

import polars as pl

from .._files import replacing
from ._layout import NUMBER

_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")


def check_paths(inputs: list[str | Path], output: Path | None, *others: Path | None) -> None:
    """Refuse, before any work, to write over an input or to write one file twice."""
    if output is not None and output.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"--output must end in one of {', '.join(_SUFFIXES)}, got {output}")
    paths = [path for path in (output, *others) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("--save, --output and --report must be different files")
    for path in paths:
        if not path.resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist")
        sources = (os.fstat(0) if source == "-" else os.stat(source) for source in inputs)
        if path.exists() and any(os.path.samestat(path.stat(), source) for source in sources):
            raise ValueError(f"{path} is an input, and will not be overwritten")


def _inert(text: pl.Series) -> pl.Series:
    """With an apostrophe before anything that a spreadsheet would run as a formula."""
    risky = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(f"^{NUMBER}$")
    return ("'" + text).zip_with(risky, text).alias(text.name)


def unused(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_new"
    return name


def write_rows(frame: pl.DataFrame, results: dict[str, Any], path: Path | None) -> None:
    for name, values in results.items():
        name = unused(name, frame.columns)
        column = pl.Series(name, values.tolist() if values.dtype == object else values)
        frame = frame.with_columns(column.fill_nan(None) if column.dtype.is_float() else column)
    suffix = ".csv" if path is None else path.suffix.lower()
    if suffix not in (".parquet", ".xlsx"):
        frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
        frame = frame.with_columns(_inert(column) for column in frame.select(pl.col(pl.String)))
        frame.columns = _inert(pl.Series(frame.columns)).to_list()
    try:
        if path is None:
            sys.stdout.write(frame.write_csv())
            return
        with replacing(path) as file:
            if suffix == ".parquet":
                frame.write_parquet(file)
            elif suffix == ".xlsx":
                _write_workbook(frame, file)
            else:
                frame.write_csv(file, separator="\t" if suffix == ".tsv" else ",")
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"cannot write the rows as {suffix}: {error}") from None


def _write_workbook(frame: pl.DataFrame, file: Any) -> None:
    from xlsxwriter import Workbook

    if frame.height >= 2**20 or frame.width > 2**14:
        raise ValueError(
            f"a sheet cannot hold {frame.height} rows of {frame.width} columns; use .csv"
        )
    options = {
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with Workbook(file, options) as book:
        sheet = book.add_worksheet()
        # Otherwise text that looks like a formula or a link would become one.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for at, row in enumerate([frame.columns, *frame.iter_rows()]):
            sheet.write_row(at, 0, row)
