"""Finding a text table's delimiter and header."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"


class Layout(NamedTuple):
    """What the user has said about a file. What is None is worked out."""

    delimiter: str | None
    decimal: str | None
    header_line: int | None
    skip_line: list[int] | None
    date_format: str | None
    encoding: str
    sheet: str | None


class Head(NamedTuple):
    delimiter: str
    names: list[str]
    #: The lines up to and including the header.
    lines: int
    #: The first rows after it.
    rows: list[list[str]]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _parse(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, row) for row in reader if _filled(row)]
    except csv.Error:
        return []


def _regularity(rows: list[tuple[int, list[str]]]) -> int:
    """How many rows have the commonest width above 1."""
    return max(Counter(len(row) for _, row in rows if len(row) > 1).values(), default=0)


def find_head(text: str, layout: Layout) -> Head:
    """From the start of a file. Titles and blank rows above the header are passed over."""
    given = {"tab": "\t", "\\t": "\t"}.get(layout.delimiter or "", layout.delimiter)
    if given is not None and len(given.encode()) != 1:
        raise ValueError(f"--delimiter must be one character or 'tab', got {given!r}")
    # A comma comes last, because it is also a decimal mark.
    parsed = {mark: _parse(text, mark) for mark in ([given] if given else "\t;|,")}
    delimiter = max(parsed, key=lambda mark: _regularity(parsed[mark]))
    rows = parsed[delimiter]
    if not rows:
        raise ValueError("the file has no rows")
    usual = Counter(_filled(row) for _, row in rows).most_common(1)[0][0]
    if layout.header_line is None:
        # A header may lack one name, that of a column of row labels.
        full = (
            at
            for at, (_, r) in enumerate(rows)
            if _filled(r) + (not r[0].strip() and usual > 2) >= usual
        )
        line, header = rows[next(full)]
        if all(re.fullmatch(NUMBER, cell.strip()) for cell in header if cell.strip()):
            raise ValueError(
                f"line {line} holds numbers where the column names should be. Pass --header-line 0 "
                f"if there are no names, or --header-line {line} if these are they. If the file is "
                "one column with decimal commas, pass --delimiter ';'."
            )
    else:
        line = layout.header_line
        header = next((row for at, row in rows if at == line), [])
        if line and not header:
            raise ValueError(f"--header-line is {line}, but that line is empty")
    body = [row for at, row in rows if at > line]
    width = max(map(len, [header, *body]))
    names = [cell.strip() for cell in header] + [""] * (width - len(header))
    if line == 0:
        names = [f"x{j}" for j in range(width)]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"line {line} has more than one column called {repeated[0]!r}")
    return Head(delimiter, names, line, body)
