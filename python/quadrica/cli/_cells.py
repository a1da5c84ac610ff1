"""Columns of cells as numbers, labels or times. Whatever is doubtful is named, never guessed."""

import math
import re
import unicodedata
from functools import cached_property
from typing import NoReturn

import polars as pl

from ._layout import Layout

#: The column that holds each row's place in the file.
LINE = "\0line"
_MISSING = ["na", "n/a", "nan", "null", "none", "#n/a", "-"]
_TOTALS = r"(?i)^(grand |sub)?(totals?|sum|mean|average)\b"
_MARKS = {".": r"\.", ",": ","}
_DAYS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d.%m.%Y",
    "%d.%m.%y",
]
_DAYS += [f"%{a}{gap}%{b}{gap}%{year}" for a, b in ("dm", "md") for gap in "/-" for year in "Yy"]
_CLOCKS = [
    "",
    " %H:%M",
    " %H:%M:%S%.f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S%.f%#z",
    " %H:%M%#z",
]


def _numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Null where a cell is not a number under this decimal mark."""
    other = "," if decimal == "." else "."
    grouped = rf"^[+-]?[1-9]\d{{0,2}}(?:[{other}\s'’]\d{{3}})+(?:{_MARKS[decimal]}\d*)?$"  # noqa: RUF001
    text = text.str.replace("\N{MINUS SIGN}", "-")
    plain = text.str.replace_all(rf"[{other}\s'’]", "").zip_with(text.str.contains(grouped), text)  # noqa: RUF001
    if decimal == ",":
        plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False)


class Cells:
    def __init__(self, frame: pl.DataFrame, layout: Layout, delimiter: str, unit: str) -> None:
        if frame.is_empty():
            raise ValueError("the file has column names but no rows")
        self.frame, self.lines = frame.drop(LINE), frame[LINE]
        self._layout, self._delimiter, self._unit = layout, delimiter, unit

    def name(self, wanted: str) -> str:
        """The column of that name, or failing that the one that differs only in case or spacing."""

        def loose(name: str) -> str:
            return "".join(name.lower().replace("_", " ").split())

        names = self.frame.columns
        matches = [wanted] if wanted in names else [n for n in names if loose(n) == loose(wanted)]
        if len(matches) != 1:
            raise ValueError(
                f"there is no column {wanted!r}; the file has {', '.join(map(repr, names))}"
            )
        return matches[0]

    def _refuse(self, name: str, where: pl.Series, problem: str) -> NoReturn:
        at = where.arg_true()[0]
        cell = self.frame[name][at]
        holds = "is empty" if cell is None else f"holds {cell!r}"
        raise ValueError(f"{self._unit} {self.lines[at]}, column {name!r} {holds}: {problem}")

    def _text(self, name: str) -> pl.Series:
        text = self.frame[name]
        return text.set(text.str.to_lowercase().is_in(_MISSING).fill_null(False), None)

    @cached_property
    def _file_decimal(self) -> str | None:
        """The decimal mark, if the file's cells show exactly one."""
        seen = {"."} if pl.Float64 in self.frame.dtypes else set()
        for name in self.frame.select(pl.col(pl.String)).columns:
            dot, comma = (_numbers(self.frame[name], mark).count() for mark in ".,")
            seen |= {"." if dot > comma else ","} if dot != comma else set()
        return seen.pop() if len(seen) == 1 else None

    def numbers(self, name: str, *, required: bool, gaps: bool = False) -> pl.Series | None:
        """The column as floats; None if it is not a column of numbers and need not be."""
        column = self.frame[name]
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            values = column.cast(pl.Float64).fill_nan(None)
        elif column.dtype != pl.String:
            if required:
                raise ValueError(f"column {name!r} has the type {column.dtype}, not numbers")
            return None
        elif (whole := column.cast(pl.Int64, strict=False)).count() == column.count():
            values = whole.cast(pl.Float64)
        elif (parsed := self._parse(name, required)) is None:
            return None
        else:
            values = parsed
        if values.count() == 0 and not required:
            return None
        if values.is_infinite().any():
            self._refuse(name, values.is_infinite(), "numbers must be finite")
        if values.has_nulls() and not gaps:
            self._refuse(
                name,
                values.is_null(),
                "a value is missing. Fill it in, or pass --skip-line or --columns.",
            )
        if self._ends_in_a_total(values):
            last = self.lines[-1]
            problem = f"that row sums up the others. Delete it, or pass --skip-line {last}."
            self._refuse(name, self.lines == last, problem)
        return values

    def _ends_in_a_total(self, values: pl.Series) -> bool:
        """Whether the last row calls itself a total or a mean, and holds that of these values."""
        last, others = values[-1], values[:-1]
        if last is None or others.n_unique() < 2:
            return False
        texts = [cell for cell in self.frame.row(-1) if isinstance(cell, str)]
        if not any(re.match(_TOTALS, text) for text in texts):
            return False
        total = float(others.sum())
        return any(math.isclose(last, total / by, rel_tol=1e-3) for by in (1, others.count() or 1))

    def _parse(self, name: str, required: bool) -> pl.Series | None:
        text, given = self._text(name), self._layout.decimal
        truth = text.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
        if truth.count() == text.count():
            return truth
        read = {mark: _numbers(text, mark) for mark in given or ".,"}
        values = max(read.values(), key=pl.Series.count)
        # An amount with a unit is not a number, but must not be taken for text and left out.
        amounts = text.str.contains(
            r"^[($€£<>~]?\s*[+-]?[$€£]?\d[\d\s']*(?:[.,]\d{3})*(?:[.,]\d+)?\s*[%$€£)]?$"
        )
        if not required and 2 * max(values.count(), amounts.sum()) < text.count():
            return None
        if values.count() < text.count():
            self._refuse(
                name,
                values.is_null() & text.is_not_null(),
                "that is not a number like the rest. Correct it, or pass --skip-line or --columns.",
            )
        if (
            len(read) == 2
            and read["."].count() == read[","].count()
            and not read["."].equals(read[","])
        ):
            usual = self._delimiter != ";" and not text.str.contains(",").any()
            if (mark := self._file_decimal or ("." if usual else None)) is None:
                problem = (
                    "its mark may be decimal or may group thousands. Pass --decimal '.' or ','."
                )
                self._refuse(name, read["."] != read[","], problem)
            return read[mark]
        return values

    def labels(self, name: str) -> pl.Series:
        """Classes or groups: integers if all are plainly so, and otherwise as they are."""
        column = self.frame[name]
        if column.has_nulls():
            self._refuse(
                name, column.is_null(), "a label is missing. Fill it in, or pass --skip-line."
            )
        if column.dtype == pl.String:
            whole = column.cast(pl.Int64, strict=False)
            return whole if whole.cast(pl.String).equals(column) else self._spelt_alike(name)
        if column.dtype.is_float() and (column == column.round()).all():
            return column.cast(pl.Int64)
        return (
            column
            if column.dtype.is_numeric() or column.dtype == pl.Boolean
            else column.cast(pl.String)
        )

    def _spelt_alike(self, name: str) -> pl.Series:
        """Text labels, unless one looks like a rare misspelling of another."""
        column = self.frame[name].str.normalize("NFC")
        usual: dict[str, tuple[str, int]] = {}
        for label, count in column.alias("label").value_counts(sort=True).iter_rows():
            key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
            common, often = usual.setdefault(key, (label, count))
            if 4 * count <= often:
                self._refuse(
                    name,
                    column == label,
                    f"other rows spell it {common!r}. Correct it, or pass --skip-line.",
                )
        return column

    def times(self, name: str) -> pl.Series:
        """Numbers, or dates and times in any one common spelling."""
        column, given = self.frame[name], self._layout.date_format
        if column.has_nulls():
            self._refuse(
                name, column.is_null(), "a time is missing. Fill it in, or pass --skip-line."
            )
        if column.dtype.is_temporal():
            return column
        if given is None and (numbers := self.numbers(name, required=False)) is not None:
            return numbers
        text = column.cast(pl.String)
        if given is None:
            text = (
                text.str.replace(r"(\d)T(\d)", "${1} ${2}")
                .str.replace_all(r"[,\s]+", " ")
                .str.replace(r"^(\d{4}-\d\d)$", "${1}-01")
            )

        def parse(cells: pl.Series, form: str) -> pl.Series:
            found = cells.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(
                None
            )
            # %Y would take a day, or a two-digit year, for a year of the first century.
            return found.set((found.dt.year() < 100).fill_null(False), None)

        forms = [given] if given else [day + clock for day in _DAYS for clock in _CLOCKS]
        try:
            read = {form: parse(text, form) for form in forms if parse(text.head(20), form).count()}
        except pl.exceptions.PolarsError:
            raise ValueError(f"--date-format {given!r} is not a format of dates") from None
        full = {form: dates for form, dates in read.items() if not dates.has_nulls()}
        if not full:
            bad = min(
                (dates.is_null() for dates in read.values()),
                key=pl.Series.sum,
                default=text.is_not_null(),
            )
            self._refuse(
                name,
                bad,
                "that is not a number, or a date like the rest. Correct it, or pass --date-format.",
            )
        (first, dates), *others = full.items()
        for form, other in others:
            if not dates.equals(other):
                self._refuse(
                    name,
                    dates != other,
                    f"it can be read two ways. Pass --date-format '{first}' or '{form}'.",
                )
        return dates
