"""Files as tables of cells. Turning cells into numbers and dates is left to ``_cells``."""

import csv
import io
import re
import sys
from pathlib import Path

import polars as pl

from ._cells import LINE, Cells
from ._layout import Layout, find_head

_SAMPLE = 200_000
UNNAMED = "(unnamed column {})"


def read(file: str, layout: Layout) -> Cells:
    if layout.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', got {layout.decimal!r}")
    data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    try:
        if data.startswith(b"PAR1"):
            frame = pl.read_parquet(data).with_row_index(LINE, 1)
            return Cells(frame, layout, ",", "row")
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _text(
                _workbook(data, layout.sheet).encode(), layout._replace(delimiter=","), "row"
            )
        # ASCII is UTF-8 already, and decoding a large file takes longer than parsing it.
        if not (layout.encoding == "utf-8-sig" and data.isascii()):
            data = data.decode(layout.encoding).encode()
        return _text(data, layout, "line")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} of {file} is not {error.encoding} text. Name its encoding, such as "
            "--encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise ValueError(f"--encoding {layout.encoding} is not a known encoding") from None
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"cannot read {file}: {str(error).splitlines()[0]}") from None


def _workbook(data: bytes, sheet: str | None) -> str:
    """A sheet as CSV, so that it takes the same path as any text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
        filled = [name for name in sheets if sheets[name].height]
        if sheet is None and len(filled) == 1:
            sheet = filled[0]
        if sheet is None or sheet not in filled:
            raise ValueError(f"choose one of the workbook's sheets with --sheet: {filled}")
        rows = sheets[sheet].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"cannot read the workbook: {error}") from None
    text = io.StringIO()
    csv.writer(text).writerows(
        [str(c).removesuffix(".0") if isinstance(c, float) else c for c in row] for row in rows
    )
    return text.getvalue()


def _text(data: bytes, layout: Layout, unit: str) -> Cells:
    if b"\n" not in data[:_SAMPLE]:
        data = data.replace(b"\r", b"\n")
    lines = data[: data.find(b"\n", _SAMPLE) + 1 or None].split(b"\n")
    head = find_head(b"\n".join(lines).decode(), layout)
    names = [name or UNNAMED.format(j + 1) for j, name in enumerate(head.names)]
    # polars takes the table's width from its first line, so that is made a full one.
    keys = [f"c{j}" for j in range(len(names))]
    body = memoryview(data)[sum(len(line) + 1 for line in lines[: head.lines]) :]
    data = b"\n".join([head.delimiter.join(keys).encode(), body])

    def parse(numeric: list[bool]) -> pl.DataFrame:
        schema = {
            n: pl.Float64 if plain else pl.String for n, plain in zip(keys, numeric, strict=True)
        }
        return pl.read_csv(data, schema=schema, separator=head.delimiter).rename(
            dict(zip(keys, names, strict=True))
        )

    # Columns of plain decimals are most of a large file, and are quicker read as numbers at once.
    columns = [[row[j] for row in head.rows if j < len(row)] for j in range(len(names))]
    plain = [
        layout.decimal != "," and any(re.fullmatch(r"-?\d+\.(\d{1,2}|\d{4,})", c) for c in cells)
        for cells in columns
    ]
    try:
        frame = parse(plain)
    except pl.exceptions.ComputeError:
        frame = parse([False] * len(names))
    trimmed = pl.col(pl.String).str.strip_chars().str.replace(r'^"(.*)"$', "${1}").replace("", None)
    frame = frame.with_columns(trimmed).with_row_index(LINE, head.lines + 1)
    filled = pl.any_horizontal(pl.exclude(LINE).is_not_null())
    frame = frame.filter(filled & ~pl.col(LINE).is_in(layout.skip_line or []))
    for j, name in enumerate(names):
        if head.names[j]:
            continue
        used = frame[LINE].filter(frame[name].is_not_null())
        if used.is_empty():
            frame = frame.drop(name)
        elif j > 0:
            raise ValueError(
                f"{unit} {used[0]} has a value in column {j + 1}, which has no name in the header "
                f"({unit} {head.lines}). Check its cells, or pass --header-line or --delimiter."
            )
    return Cells(frame, layout, head.delimiter, unit)
