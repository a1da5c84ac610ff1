"""Fitting to a folder of Parquet files, and writing results beside its rows, on Dask."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

try:
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd
    from dask import bag, delayed
    from distributed import Client
    from pyarrow import parquet
except ImportError as error:
    raise ImportError("a folder needs Dask; install Quadrica with its 'dask' extra") from error

from ..base.partitions import Blocks, frozen, joined, thawed
from ..plugins import Task
from ._sources import Place, Training, results_of
from .tables.design import keys_of
from .tables.folder import Piece, pieces_of, sample
from .tables.roles import Roles
from .tables.rows import Census, Design, Key, Rows, total
from .tables.writing import unused


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Work goes to the scheduler at ``address``, or else to local threads."""
    if address is None:
        yield
    else:
        with Client(address):
            yield


def check_output(output: Path | None, source: str) -> None:
    if output is None or output.exists() or not output.resolve().parent.is_dir():
        raise ValueError(
            "for a folder, --output must name a new folder, within one that exists"
            + f"; got {output}" * (output is not None)
        )
    if output.resolve().is_relative_to(Path(source).resolve()):
        raise ValueError(f"{output} is within {source}, so it would be read as more rows")


class _Reader(NamedTuple):
    """Types any piece as a single file is typed."""

    task: Task
    roles: Roles
    missing: str

    def rows(self, piece: Piece, table: Any = None) -> Rows:
        needed = self.roles.features + self.roles.groups
        needed += [name for name in (self.roles.target, self.roles.id) if name is not None]
        table = piece.table(needed) if table is None else table.select(needed)
        return Rows(self.task, piece.cells(table), self.roles, self.missing)

    def census(self, piece: Piece, _: Any) -> list[Census]:
        return [self.rows(piece).census()]

    def training(self, design: Design, key: Key, piece: Piece) -> Any:
        rows = self.rows(piece).arranged(design)
        members = rows.groups.get(key, np.arange(0))
        target = {} if rows.y is None else {self.roles.target: rows.y[members]}
        return pd.DataFrame(rows.X(members) | target, copy=False)

    def write(
        self,
        design: Design,
        models: Mapping[Key, Any],
        piece: Piece,
        path: Path,
        partition: list[dict[Key, Any]],
    ) -> None:
        """The one item of ``partition`` is the piece's share of what the fits kept."""
        [kept] = partition
        table = piece.table()
        rows = self.rows(piece, table).arranged(design)
        for name, values in results_of(self.task, rows, models, kept).items():
            table = table.append_column(unused(name, table.column_names), values.to_arrow())
        parquet.write_table(table, path)


def _thawed_call(function: bytes, *arguments: Any) -> Any:
    return thawed(function)(*arguments)


class Folder:
    """The counterpart of `File`."""

    def __init__(self, place: Place) -> None:
        if place.layout.skip_line:
            raise ValueError("--skip-line needs one file, not a folder")
        self._pieces = pieces_of(place.file, place.layout)
        self._anchors = Blocks.of(da.zeros(len(self._pieces), chunks=1))
        self.cells = sample(self._pieces)

    def census(self, task: Task, roles: Roles, missing: str, numbers: object) -> Census:
        self._reader = _Reader(task, roles, missing)
        each = [[piece] for piece in self._pieces]
        self._censuses = Blocks.mapped(self._reader.census, [self._anchors], each=each).reduced(
            joined
        )
        return total(self._censuses)

    def arrange(self, design: Design) -> None:
        self._design = design
        #: For each group, its rows in each piece that has any.
        self._sizes: dict[Key, dict[int, int]] = {}
        for at, census in enumerate(self._censuses):
            for key, size in keys_of(design, census).items():
                self._sizes.setdefault(key, {})[at] = size

    def training(self, key: Key) -> Training:
        unnamed = self._reader._replace(roles=self._reader.roles._replace(id=None))
        read = partial(unnamed.training, self._design, key)
        pieces = [self._pieces[at] for at in self._sizes[key]]
        frame = dd.from_map(read, pieces, meta=read(pieces[0])[:0], enforce_metadata=False)
        if (target := self._reader.roles.target) is None:
            return Training(frame, None, None)
        return Training(
            frame[[name for name in frame.columns if name != target]], frame[target], None
        )

    def _kept(self, models: Mapping[Key, Any]) -> list[dict[Key, dict[str, Any]]]:
        """For each piece, its share of the values that the fits kept for their rows."""
        shares: list[dict[Key, dict[str, Any]]] = [{} for _ in self._pieces]
        for key, model in models.items():
            sizes = self._sizes[key]
            for name, kept in self._reader.task.kept(model).items():
                values = da.asarray(kept)
                values = values.compute_chunk_sizes() if np.isnan(values.size) else values
                blocks = values.rechunk((tuple(sizes.values()),)).to_delayed(optimize_graph=False)
                for at, block in zip(sizes, blocks.ravel(), strict=True):
                    shares[at].setdefault(key, {})[name] = block
        return shares

    def write(self, models: Mapping[Key, Any], is_training: bool, path: Path | None) -> None:
        """The folder takes its name only once it is complete."""
        assert path is not None
        shares = self._kept(models if is_training else {})
        kept = Blocks.of(bag.from_delayed([delayed(list)([share]) for share in shares]))
        write = frozen(partial(self._reader.write, self._design, models))
        draft = path.resolve().with_name(f".{secrets.token_hex(8)}.part")
        each = [[piece, draft / f"part-{at:06}.parquet"] for at, piece in enumerate(self._pieces)]
        draft.mkdir()
        try:
            Blocks.mapped(_thawed_call, [kept], write, each=each).reduced(len)
            draft.rename(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
