"""Plain-text layout for ``summary()``."""

from collections.abc import Iterable, Sequence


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
