"""How a kernel call runs: on how many threads, and with or without a progress bar."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from types import TracebackType
from typing import TYPE_CHECKING, Protocol, Self

import threadpoolctl

from . import _core
from ._errors import CellError

if TYPE_CHECKING:
    from rich.progress import Progress

_CORES = _core.available_cores()
_MOST_THREADS = 1024
_ALONE = ContextVar("alone", default=False)


class _Limit(threadpoolctl.LibController):  # type: ignore[misc]
    """Makes ``threadpoolctl.threadpool_limits`` apply to this library too."""

    user_api = internal_api = "quadrica"
    filename_prefixes = ("_core",)
    check_symbols = ("quadrica_threads",)

    # joblib and Dask limit their worker processes through this variable.
    _inherited = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    threads = min(_CORES, int(_inherited) or _CORES) if _inherited.isdecimal() else _CORES

    def get_num_threads(self) -> int:
        return _Limit.threads

    def set_num_threads(self, num_threads: int) -> None:
        _Limit.threads = max(1, min(_CORES, num_threads))

    def get_version(self) -> str:
        return _core.VERSION


threadpoolctl.register(_Limit)


@contextmanager
def one_thread() -> Iterator[None]:
    """Within this, ``n_jobs=None`` means one thread."""
    token = _ALONE.set(True)
    try:
        yield
    finally:
        _ALONE.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """``None`` and -1 mean every core allowed, -2 all but one, and so on."""
    if n_jobs is None:
        return 1 if _ALONE.get() else _Limit.threads
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral):
        raise TypeError(f"n_jobs must be an integer or None, got {n_jobs!r}")
    if n_jobs == 0 or n_jobs > _MOST_THREADS:
        raise ValueError(f"n_jobs must be negative or from 1 to {_MOST_THREADS}, got {n_jobs}")
    return int(n_jobs if n_jobs > 0 else max(1, _Limit.threads + 1 + n_jobs))


class _Named(Protocol):
    """A table whose column names an error can use."""

    @property
    def names(self) -> tuple[str, ...] | None: ...


class Job:
    """The context of one kernel call on a table. It is the kernel's ``run`` argument."""

    __slots__ = ("_bar", "_names", "_title", "progress", "threads")

    def __init__(
        self, table: _Named | None, n_jobs: int | None, progress: bool = False, title: str = ""
    ) -> None:
        self._names = None if table is None else table.names
        self.threads = thread_count(n_jobs)
        self.progress: Callable[[float], None] | None = None
        self._title = title if progress else None
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        if self._title is None:
            return self
        from rich.console import Console
        from rich.progress import Progress

        bar = self._bar = Progress(console=Console(stderr=True))
        task = bar.add_task(self._title, total=1.0)
        bar.start()
        self.progress = lambda share: bar.update(task, completed=share)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._bar is not None:
            if error is None:
                self._bar.update(self._bar.task_ids[0], completed=1.0)
            self._bar.stop()
        if isinstance(error, CellError):
            message, *columns = error.args
            if self._names is not None:
                for column in columns:
                    where = f"column {column}"
                    message = message.replace(where, f"{where} ({self._names[column]!r})", 1)
            raise ValueError(message) from None
