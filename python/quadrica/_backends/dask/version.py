"""Every task carries the driver's version of Quadrica, and runs only where that is installed."""

from collections.abc import Callable
from typing import Any

from ... import _core


class SameVersionOnly:
    """``function``, for a worker to call. One that has another version refuses."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.version = _core.VERSION

    def __call__(self, *arguments: Any) -> Any:
        if self.version != _core.VERSION:
            raise ValueError(
                f"a worker has Quadrica {_core.VERSION}, but the driver has {self.version}. "
                "Install the same version on every worker."
            )
        return self.function(*arguments)
