"""Models and results as JSON."""

import json
import math
from typing import Any

import numpy as np


def print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2))


def _plain(value: Any) -> Any:
    """As JSON: what is not finite becomes null, and what is not data becomes text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float | str) else str(value)


def attributes(model: Any) -> dict[str, Any]:
    """The fitted attributes that are small enough to read."""
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    values = {name[:-1]: getattr(model, name, None) for name in names}
    simple = (np.ndarray, np.generic, int, float, str)
    small = {name: v for name, v in values.items() if isinstance(v, simple) and np.size(v) <= 1000}
    return small | ({"notes": values["notes"]} if "notes" in values else {})
