"""Names that are imported on first use, because scikit-learn alone takes a second to import."""

import sys
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any


def loader(
    package: str, names_by_module: dict[str, list[str]], submodules: Collection[str] = ()
) -> Callable[[str], Any]:
    """A ``__getattr__`` for ``package``, which imports ``submodules`` and finds other names."""

    def load(name: str) -> Any:
        if name in submodules:
            return import_module(f".{name}", package)
        for module, names in names_by_module.items():
            if name in names:
                value = getattr(import_module(module, package), name)
                setattr(sys.modules[package], name, value)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
