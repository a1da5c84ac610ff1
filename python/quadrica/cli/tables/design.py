"""What a model remembers of the table that it is fitted to, and matching another table to that."""

import re
from collections import Counter
from typing import Any

import numpy as np

from ...base import formatting
from ...plugins import Task
from .labels import Labels, plain
from .roles import Options, Roles
from .rows import Census, Design, Key, indicator
from .table import Cells

#: Each level is a column, so identifiers would fill the memory.
_MOST_LEVELS = 1000
_FRACTION = re.compile(r"-?\d*[.,]\d+([eE][+-]?\d+)?")


def design_for(task: Task, roles: Roles, census: Census, are_classes: bool) -> Design:
    """``are_classes`` is the user's word that the target holds classes, however it looks."""
    if not census.groups:
        raise ValueError(f"no row is complete. Values are missing in {gaps(census)}.")
    levels = {
        name: sorted(plain({key[-1] for key in keys})) for name, keys in census.labels.items()
    }
    rows = census.groups.total()
    for name in roles.categorical:
        if len(levels[name]) > _MOST_LEVELS or 2 < len(levels[name]) == rows:
            raise ValueError(
                f"column {name!r} has {len(levels[name])} levels in {rows} rows, such as "
                f"{levels[name][0]!r}: too many to be categorical. If it names the rows, pass --id."
            )
    classes = levels.get(roles.target or "", [])
    fractions = sum(bool(_FRACTION.fullmatch(str(label))) for label in classes)
    if not are_classes and 2 * fractions > len(classes) and len(classes) ** 2 > 2 * rows:
        raise ValueError(
            f"column {roles.target!r} has {len(classes)} different numbers in {rows} rows, like a "
            "measurement. If they are classes, name it in --categorical too."
        )
    known = [levels[name] for name in roles.groups]
    seen = {
        name: [list(key) for key in _translated(census.labels[name], [*known, levels[name]])]
        for name in roles.categorical
    }
    design = Design(
        task.name, roles.features, roles.groups, levels, seen, roles.id, census.time_unit
    )
    names = Counter(feature_names(design))
    if not names:
        raise ValueError(
            f"there is only one level in {formatting.listing(map(repr, design.columns))}"
        )
    if max(names.values()) > 1:
        raise ValueError(f"{names.most_common(1)[0][0]!r} names both a column and an indicator")
    return design


def feature_names(design: Design) -> list[str]:
    """The columns that the method sees."""
    names = []
    for name in design.columns:
        levels = design.levels.get(name)
        names += [indicator(name, level) for level in levels[1:]] if levels else [name]
    return names


def gaps(census: Census) -> str:
    return formatting.listing(
        (f"{name} ({count})" for name, count in census.gaps.most_common()), 12
    )


def _renamed(option: str, given: list[str], saved: list[str], cells: Cells) -> list[str]:
    if given and len(given) != len(saved):
        known = formatting.listing(map(repr, saved), 60) or "none"
        raise ValueError(f"--{option} must name one column for each of the model's: {known}")
    return given or [cells.name(name) for name in saved]


def roles_for(design: Design, cells: Cells, options: Options) -> Roles:
    """The columns of a new table that a saved model reads."""
    features = _renamed("columns", cells.names(options.columns), design.columns, cells)
    groups = _renamed("group", cells.names(options.group), design.groups, cells)
    pairs = zip(design.columns, features, strict=True)
    categorical = [own for name, own in pairs if name in design.levels]
    if len({*features, *groups}) < len(features) + len(groups):
        raise ValueError("--columns and --group must name each column once")
    # A column that was excluded from the fit need not be in this table.
    excluded = {name for text in options.exclude or [] for name in [text, *text.split(",")]}
    if needed := excluded.intersection(features + groups):
        raise ValueError(f"the model needs column {min(needed)!r}, so it cannot be excluded")
    named = [n for text in options.categorical or [] for n in [text, *text.split(",")]]
    if numeric := set(named).intersection(features).difference(categorical):
        raise ValueError(f"the model took column {min(numeric)!r} as numbers, and not as levels")
    is_there = design.id in cells.columns and design.id not in features + groups
    row_names = cells.name(options.id) if options.id else design.id if is_there else None
    return Roles(features, categorical, None, groups, row_names, {})


def _translated(sizes: Counter[Key], known: list[list[Any]]) -> Counter[Key]:
    """The same counts, under a model's own values for each part of their keys."""
    columns = []
    for written, levels in zip(zip(*sizes, strict=True), known, strict=False):
        values, codes = Labels(list(written), np.arange(len(written))).like(levels)
        columns.append([values[at] for at in codes])
    translated: Counter[Key] = Counter()
    for at, size in enumerate(sizes.values()):
        translated[tuple(column[at] for column in columns)] += size
    return translated


def keys_of(design: Design, census: Census) -> Counter[Key]:
    """The sizes of the table's groups."""
    return _translated(census.groups, [design.levels[name] for name in design.groups])


def title(key: Key) -> str:
    return ", ".join(map(str, key))


def unseen(design: Design, roles: Roles, census: Census, fitted: set[Key]) -> list[str]:
    """A sentence for each column with levels, and for the groups, that the model does not know."""
    found = []
    for name, own in zip(design.columns, roles.features, strict=True):
        if name not in design.seen:
            continue
        seen = set(map(tuple, design.seen[name]))
        keys = _translated(census.labels[own], [design.levels[n] for n in [*design.groups, name]])
        new = [
            repr(key[-1]) + f" (group {title(key[:-1])})" * bool(design.groups)
            for key in keys
            if key not in seen and key[:-1] in fitted
        ]
        if new:
            found.append(f"in column {own!r} the model never saw {formatting.listing(new, 20)}")
    if new := [repr(title(key)) for key in keys_of(design, census) if key not in fitted]:
        found.append(
            f"the model has no fit for group{'s' * (len(new) > 1)} {formatting.listing(new, 20)}"
        )
    return found
