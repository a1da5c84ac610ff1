"""Result types that may appear in a saved model. Each is known by a name that never changes."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T", bound=type)

RECORDS: dict[str, type] = {}


def record(name: str) -> Callable[[T], T]:
    """Let a class be saved. Its ``__getstate__`` must give a dict of data with public keys."""

    def register(kind: T) -> T:
        RECORDS[name] = kind
        return kind

    return register
