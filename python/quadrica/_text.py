"""Plain-text layout for ``summary()``."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray


def cell(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Values on one line, with the middle of a long list left out."""
    cells = [cell(value) for value in values]
    return ", ".join(cells if len(cells) <= most else [*cells[: most - 2], "...", cells[-1]])


def facts(title: str, pairs: Iterable[tuple[str, object]]) -> str:
    """A title over aligned names and values."""
    rows = list(pairs)
    width = max(len(name) for name, _ in rows)
    return "\n".join([title, *(f"  {name:<{width}}  {cell(value)}" for name, value in rows)])


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, and the rest to the right."""
    lines = [[cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  " + "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in lines
    )


@dataclass(frozen=True, eq=False, repr=False)
class LabelledTable:
    """Numbers with named rows and columns. ``table[row, column]`` looks one up by name."""

    values: NDArray[np.float64]
    rows: Sequence[Any]
    columns: Sequence[Any]

    def __getitem__(self, names: tuple[Any, Any]) -> float:
        return float(self.values[self.rows.index(names[0]), self.columns.index(names[1])])

    def __repr__(self) -> str:
        most = 40
        shown = zip(self.rows[:most], self.values[:most].tolist(), strict=True)
        text = table(["", *self.columns], ([name, *row] for name, row in shown))
        return text + f"\n  ... and {len(self.rows) - most} more" * (len(self.rows) > most)

    def to_frame(self) -> Any:
        """As a pandas data frame."""
        return import_module("pandas").DataFrame(self.values, list(self.rows), list(self.columns))
