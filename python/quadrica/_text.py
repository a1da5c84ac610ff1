"""Plain-text layout for ``summary()``."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

#: How many of a table's rows are printed.
_MOST_ROWS = 40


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


class Table:
    """Results by name: ``table[column]`` gives a column, and ``table[row, column]`` a cell.

    Parameters
    ----------
    columns : mapping, or pairs, of a name and its values
    rows : sequence, optional
        A name for each row. By default they are numbered from 0.
    heading : str
        What those names are of.
    """

    def __init__(
        self,
        columns: Mapping[Any, Any] | Iterable[tuple[Any, Any]],
        rows: Sequence[Any] | None = None,
        heading: str = "",
    ) -> None:
        pairs = list(columns.items() if isinstance(columns, Mapping) else columns)
        self.columns = [name for name, _ in pairs]
        self.has_row_names = rows is not None
        self.heading = heading
        self._cells = [np.asarray(values) for _, values in pairs]
        self.rows = range(len(self._cells[0])) if rows is None else rows

    @classmethod
    def of_matrix(
        cls, values: NDArray[Any], rows: Sequence[Any], columns: Sequence[Any], heading: str = ""
    ) -> Self:
        return cls(zip(columns, values.T, strict=True), rows, heading)

    def __len__(self) -> int:
        return len(self.rows)

    def items(self) -> Iterator[tuple[Any, NDArray[Any]]]:
        """Each column with its name."""
        return zip(self.columns, self._cells, strict=True)

    @property
    def values(self) -> NDArray[Any]:
        """The cells as one array, of objects unless all are numbers."""
        are_numbers = all(column.dtype.kind in "fiu" for column in self._cells)
        cells = np.array(self._cells, None if are_numbers else object)
        return cells.reshape(len(self.columns), len(self)).T

    def __getitem__(self, names: Any) -> Any:
        if not isinstance(names, tuple):
            return self._cells[self.columns.index(names)]
        return self[names[1]].item(self.rows.index(names[0]))

    def __repr__(self) -> str:
        rows = self.rows[:_MOST_ROWS]
        shown = zip(rows, *(column[:_MOST_ROWS] for column in self._cells), strict=True)
        more = f"\n  ... and {len(self) - _MOST_ROWS} more" * (len(self) > _MOST_ROWS)
        return table([self.heading, *self.columns], shown) + more

    def to_frame(self) -> Any:
        """As a pandas data frame."""
        frame = import_module("pandas").DataFrame(dict(enumerate(self._cells)), self.rows)
        return frame.set_axis(self.columns, axis=1).rename_axis(self.heading or None)


def named_rows(row_names: Any, positions: NDArray[np.intp], count: int) -> tuple[list[Any], str]:
    """What to call the rows at these positions among ``count``, and a heading for that."""
    if row_names is None:
        return positions.tolist(), "row (from 0)"
    if len(row_names) != count:
        raise ValueError(f"row_names must name each of {count} rows, got {len(row_names)}")
    heading = getattr(row_names, "name", None) or "row"
    return np.asarray(row_names)[positions].tolist(), str(heading)
