"""A folder of Parquet files, read through Dask and never held whole."""

import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

try:
    import dask.dataframe as dd
    from distributed import Client
except ImportError as error:
    raise ImportError("a folder needs Dask; install Quadrica with its 'dask' extra") from error

from .._dask._columns import frozen, thawed
from .._dask._graph import Blocks
from ._cells import Cells
from ._writing import unused


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Work goes to the scheduler at ``address``, or else to local threads."""
    if address is None:
        yield
    else:
        with Client(address):
            yield


class Folder(Cells):
    """Chooses columns by their types alone, and gives stand-ins of one cell for them."""

    def __init__(self, path: str) -> None:
        # Workers do not share this process's working directory.
        self._path = str(Path(path).resolve(strict=True))
        self._types = dd.read_parquet(self._path, index=False).dtypes
        if self._types.empty:
            raise ValueError(f"{path} holds no files that end in .parquet, .parq or .pq")
        self.frame = pl.DataFrame(schema=list(self._types.index))

    def numbers(self, name: str, *, required: bool, gaps: bool = False) -> pl.Series | None:
        if self._types[name].kind in "fiub":
            return pl.Series(name, [0.0])
        if required:
            raise ValueError(f"column {name!r} has the type {self._types[name]}, not numbers")
        return None

    def labels(self, name: str) -> pl.Series:
        return pl.Series(name, [0])

    def rows(self, columns: list[str] | None = None) -> Any:
        """Those columns; or all, in types that are written back as they were read."""
        options = {} if columns else {"dtype_backend": "pyarrow"}
        return dd.read_parquet(self._path, columns=columns, index=False, **options)


def check_output(output: Path | None, source: str) -> None:
    if output is None or output.exists() or not output.resolve().parent.is_dir():
        raise ValueError(
            "for a folder, --output must name a new folder, within one that exists"
            + f"; got {output}" * (output is not None)
        )
    if output.resolve().is_relative_to(Path(source).resolve()):
        raise ValueError(f"{output} is within {source}, so it would be read as more rows")


def write_parts(
    rows: Any, results: dict[str, Any] | Callable[[Any], dict[str, Any]], output: Path
) -> None:
    """Write each partition with its ``results``, which are lazy columns or a function of it. The
    folder takes its name only once it is complete."""
    draft = output.resolve().with_name(f".{secrets.token_hex(8)}.part")
    columns = {} if callable(results) else results
    find = results if callable(results) else partial(_named, list(results))
    inputs = [Blocks.of(rows), *map(Blocks.of, columns.values())]
    paths = [[draft / f"part-{at:06}.parquet"] for at in range(rows.npartitions)]
    draft.mkdir()
    try:
        Blocks.mapped(_write, inputs, frozen(find), each=paths).reduced(len)
        draft.rename(output)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _named(names: list[str], _: Any, *columns: Any) -> dict[str, Any]:
    return dict(zip(names, columns, strict=True))


def _write(find: bytes, path: Path, part: Any, *columns: Any) -> None:
    part = part.copy(deep=False)
    for name, values in thawed(find)(part, *columns).items():
        part[unused(name, part.columns)] = values
    if len(part):
        part.to_parquet(path, index=False)
