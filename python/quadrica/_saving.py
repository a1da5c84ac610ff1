"""Saved models: a zip of one JSON document and NumPy arrays. Nothing in it is ever run.

In the document, numbers, text, booleans, null and lists stand for themselves. Anything else is an
object with one of the keys float, tuple, dict, array, objects, record, estimator or unsaved.
"""

import json
import math
import os
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._files import replacing
from ._records import RECORDS
from ._registry import Method, methods, plugin_problems

FORMAT, VERSION = "quadrica-model", 1


@dataclass(frozen=True)
class Unsaved:
    """Stands for an option that was code, such as a splitter. Predicting does not need it."""

    was: str


class _Refusal(ValueError):
    """A sound file that this installation cannot open."""


def method_of(model: object) -> Method | None:
    for method in methods().values():
        factory = method.factory
        if type(model) is (factory if isinstance(factory, type) else type(factory())):
            return method
    return None


def _fitted_state(model: Any) -> dict[str, Any]:
    if hasattr(model, "quadrica_state"):
        return dict(model.quadrica_state())
    fresh = vars(type(model)(**model.get_params(deep=False)))
    learnt = {name: value for name, value in vars(model).items() if name not in fresh}
    # scikit-learn keeps set_output and metadata requests there, and they are not learnt.
    hidden = [n for n in learnt if n[0] == "_" and not n.startswith(("_sklearn", "_metadata"))]
    if hidden:
        raise TypeError(
            f"{type(model).__name__} keeps fitted state in {hidden}, so to be saved it needs the "
            "methods quadrica_state() and restore_quadrica_state(state)"
        )
    return {name: value for name, value in learnt.items() if name[0] != "_"}


class _Writer:
    def __init__(self) -> None:
        self.arrays: list[Any] = []

    def option(self, value: object) -> Any:
        try:
            return self.encode(value)
        except TypeError:
            return {"unsaved": value.was if isinstance(value, Unsaved) else repr(value)}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype.hasobject:
                return {"objects": self.encode(value.ravel().tolist()), "shape": value.shape}
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1, "scalar": isinstance(value, np.generic)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple | range):
            items = [self.encode(item) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, dict):
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        for name, kind in RECORDS.items():
            if type(value) is kind:
                return {"record": name, "state": self.encode(value.__getstate__())}
        if (method := method_of(value)) is None:
            raise TypeError(
                f"cannot save a {type(value).__name__}: it is not data, nor a registered method"
            )
        return {
            "estimator": method.name,
            "origin": method.origin,
            "params": {
                name: self.option(item) for name, item in value.get_params(deep=False).items()
            },
            "state": self.encode(_fitted_state(value)),
        }


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    def decode(child: Any) -> Any:
        return _decode(child, archive)

    match node:
        case list():
            return [decode(item) for item in node]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items))
        case {"dict": list(pairs)}:
            return dict(decode(pairs))
        case {"unsaved": str(was)}:
            return Unsaved(was)
        case {"array": int(at), "scalar": scalar}:
            with archive.open(f"{at}.npy") as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
                # Reading to the end is what checks the sum.
                file.read()
            return array[()] if scalar else array
        case {"objects": list(items), "shape": shape}:
            return np.fromiter(decode(items), object, len(items)).reshape(shape)
        case {"record": str(name), "state": state}:
            return _restored(object.__new__(RECORDS[name]), decode(state), "__setstate__")
        case {"estimator": str(name), "origin": origin, "params": dict(params), "state": state}:
            if name not in methods() or methods()[name].origin != origin:
                problems = "".join(f"\n{problem}" for problem in plugin_problems())
                raise _Refusal(f"needs the method {name!r}; install {origin}{problems}")
            model = methods()[name].factory(**{key: decode(item) for key, item in params.items()})
            state = decode(state)
            return _restored(model, state, "restore_quadrica_state") if state else model
        case dict():
            raise ValueError(f"unknown entry with the keys {list(node)}")
    return node


def _restored(target: Any, state: dict[str, Any], hook: str) -> Any:
    if hasattr(target, hook):
        getattr(target, hook)(state)
    elif any(name[0] == "_" or callable(getattr(type(target), name, None)) for name in state):
        raise ValueError(f"the state names {list(state)}, which are not all public data")
    else:
        vars(target).update(state)
    return target


def write(model: Any, path: str | os.PathLike[str], notes: dict[str, Any]) -> None:
    writer = _Writer()
    document = {"format": FORMAT, "version": VERSION, "written_by": _core.VERSION}
    document |= {"model": writer.encode(model), "notes": notes}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document, allow_nan=False))
        for at, array in enumerate(writer.arrays):
            with archive.open(f"{at}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    """The model, and the notes that were saved beside it."""
    methods()  # Loading the plugins registers their records.
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                document = json.loads(archive.read("model.json"))
                if document["format"] != FORMAT:
                    raise ValueError(f"its format is {document['format']!r}")
                if document["version"] > VERSION:
                    raise _Refusal(
                        f"has format version {document['version']}, from a newer Quadrica "
                        f"({document['written_by']}); upgrade to open it"
                    )
                return _decode(document["model"], archive), dict(document["notes"])
        except _Refusal as error:
            raise ValueError(f"{path} {error}") from None
        except Exception as error:
            # Damage can surface as nearly any error in zipfile, json or NumPy.
            raise ValueError(f"{path} is damaged, or is not a Quadrica model: {error}") from error


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Save an estimator of any registered method, or a result such as an `Ellipsoid`.

    The file holds data only, and later releases will open it. It replaces any file at ``path`` only
    once it is complete.
    """
    write(model, path, {})


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by `save`, or by ``quadrica fit --save``. No code in it can run."""
    return read(path)[0]
