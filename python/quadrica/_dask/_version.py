"""Every task carries the driver's version of Quadrica, and runs only where that is installed."""

from collections.abc import Callable
from typing import Any

import quadrica


class SameVersionOnly:
    """``function``, for a worker to call. One that has another version refuses."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.version = quadrica.__version__

    def __call__(self, *arguments: Any) -> Any:
        if quadrica.__version__ != self.version:
            raise ValueError(
                f"a worker has Quadrica {quadrica.__version__}, but the driver has {self.version}. "
                "Install the same version on every worker."
            )
        return self.function(*arguments)
