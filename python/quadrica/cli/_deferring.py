"""Putting off imports that scikit-learn makes for features which the commands do not use.

They are two thirds of its start-up. This changes ``sys.modules``, so only the command's own process
may do it.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """The standard library's lazy modules will not do: ``import`` itself makes them load."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def defer_imports() -> None:
    for name in "scipy.stats", "scipy.special", "pandas":
        if name not in sys.modules and (spec := find_spec(name)):
            sys.modules[name] = stand_in = _Deferred(name)
            stand_in.__spec__ = spec
