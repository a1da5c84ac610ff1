"""What format version 1 holds for each built-in method, so that a file whose parts do not fit
together is refused when it is opened, and does not fail or mislead later.

A size is a letter, which must stand for one number throughout a model: ``n`` columns, ``u`` of them
used, ``m`` rows, ``k`` classes or clusters, and ``f`` linear functions. Other attributes may be
present. Plugins check their own state, in ``restore_quadrica_state``.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ._lazy import NotSaved
from ._moments import Moments
from ._records import RECORDS


class _Sizes(dict[str, int]):
    def agree(self, letters: str, found: tuple[int, ...]) -> bool:
        pairs = zip(letters, found, strict=False)
        return len(letters) == len(found) and all(self.setdefault(a, b) == b for a, b in pairs)


_Test: TypeAlias = Callable[[Any, _Sizes], bool]
_Layout: TypeAlias = dict[str, _Test]
_ABSENT = object()


def _a(*kinds: type) -> _Test:
    return lambda value, _: isinstance(value, kinds)


def _optional(test: _Test) -> _Test:
    return lambda value, sizes: value is _ABSENT or test(value, sizes)


def _count(letter: str) -> _Test:
    return lambda value, sizes: type(value) is int and value > 0 and sizes.agree(letter, (value,))


def _array(dtype: type, letters: str, holds: _Test = lambda *_: True) -> _Test:
    return lambda value, sizes: (
        isinstance(value, np.ndarray)
        and np.issubdtype(value.dtype, dtype)
        and sizes.agree(letters, value.shape)
        and bool(np.all(holds(value, sizes)))
    )


def _floats(letters: str) -> _Test:
    return _array(np.float64, letters, lambda value, _: not np.isnan(value).any())


def _by_row(test: _Test) -> _Test:
    """A fit on Dask saves only how many rows there were."""

    def holds(value: Any, sizes: _Sizes) -> bool:
        counted = isinstance(value, NotSaved)
        return sizes.agree("m", (len(value),)) if counted else test(value, sizes)

    return holds


def _positions(letter: str, among: str) -> _Test:
    return _array(np.integer, letter, lambda at, sizes: (at >= 0) & (at < sizes[among]))


def _record(name: str, letters: str = "", shape: Callable[[Any], Any] = lambda _: ()) -> _Test:
    return lambda value, sizes: type(value) is RECORDS[name] and sizes.agree(letters, shape(value))


def _ellipsoid(letter: str) -> _Test:
    return _record("ellipsoid", letter, lambda value: value.center.shape)


def _moments(letters: str) -> _Test:
    return lambda value, sizes: type(value) is Moments and sizes.agree(letters, value.means.shape)


def _are_names(names: Any, sizes: _Sizes) -> bool:
    return sizes.agree("n", (len(names),)) and all(isinstance(name, str) for name in names)


def _are_classes(labels: Any, sizes: _Sizes) -> bool:
    ordered = len(labels) > 1 and bool((labels[:-1] < labels[1:]).all())
    return ordered and sizes.agree("f", (len(labels) - (len(labels) == 2),))


def _are_ellipsoids(shapes: Any, sizes: _Sizes) -> bool:
    listed = isinstance(shapes, list) and sizes.agree("k", (len(shapes),))
    return listed and all(_ellipsoid("u")(shape, sizes) for shape in shapes)


_FLOAT, _INT, _BOOL = _a(float), _a(int), _a(bool)
_MASK = _by_row(_array(np.bool_, "m"))
_COLUMNS: _Layout = {
    "n_features_in_": _count("n"),
    "feature_names_in_": _optional(_array(np.object_, "n", _are_names)),
}
_ROBUST: _Layout = {
    **dict.fromkeys(["ellipsoid_", "raw_ellipsoid_"], _ellipsoid("n")),
    **dict.fromkeys(["support_", "raw_support_", "on_subspace_"], _MASK),
    **dict.fromkeys(["consistency_", "raw_consistency_", "objective_"], _FLOAT),
    **dict.fromkeys(["exhaustive_", "exact_fit_"], _BOOL),
    **dict.fromkeys(["n_starts_", "n_agreeing_"], _INT),
}
_CLASSES: _Layout = {
    "classes_": _array(np.generic, "k", _are_classes),
    "used_columns_": _positions("u", "n"),
}
_LINEAR: _Layout = _CLASSES | {
    "moments_": _moments("kn"),
    "origin_": _floats("n"),
    "coef_": _floats("fn"),
    "origin_values_": _floats("f"),
    "separating_columns_": _positions("s", "n"),
    "shrinkage_": _FLOAT,
}
_QUADRATIC: _Layout = _CLASSES | {
    "ellipsoids_": _are_ellipsoids,
    "ranks_": _array(np.integer, "k"),
    **dict.fromkeys(["intercepts_", "pooling_"], _floats("k")),
}
_BY_BETA: _Layout = _QUADRATIC | dict.fromkeys(["beta_", "class_count_", "gaps_"], _floats("k"))

_METHODS: dict[str, _Layout] = {
    "cmve": {"ellipsoid_": _ellipsoid("n"), "result_": _record("ellipsoid-fit")},
    "gaussian": {"ellipsoid_": _ellipsoid("n"), "moments_": _moments("kn")},
    "mcd": _ROBUST,
    "mve": _ROBUST,
    "outliers": {
        "estimator_": lambda value, _: hasattr(value, "ellipsoid_"),
        "ellipsoid_": _ellipsoid("n"),
        "threshold_": _FLOAT,
        "n_support_": _count("s"),
        **dict.fromkeys(["support_", "outliers_"], _MASK),
        **dict.fromkeys(["distances_", "pvalues_"], _by_row(_floats("m"))),
    },
    "ellipsoid-classifier": _BY_BETA,
    "ellipsoid-classifier-cv": _BY_BETA | {"search_": _a(str), "selection_error_": _FLOAT},
    "lda": _LINEAR
    | {
        "priors_": _floats("k"),
        "scalings_": _floats("nv"),
        "eigenvalues_": _floats("e"),
        "wilks_lambda_": _FLOAT,
    },
    "qda": _QUADRATIC
    | {"moments_": _moments("kn"), "separating_columns_": _positions("s", "n")}
    | dict.fromkeys(["priors_", "shrinkage_"], _floats("k")),
    "fisher": _LINEAR,
    "least-squares": _LINEAR,
    "perceptron": _LINEAR
    | {
        "moments_": _moments("cn"),
        "n_iter_": _INT,
        "converged_": _BOOL,
        "separable_": _a(bool, type(None)),
    },
    "prototype": _CLASSES
    | {
        "moments_": _moments("kn"),
        "prototypes_": _floats("pn"),
        "prototype_labels_": _array(np.generic, "p"),
    },
    "ward": {
        "n_clusters_": _count("k"),
        "cluster_centers_": _floats("kn"),
        "dendrogram_": _record("dendrogram", "m", lambda tree: (tree.n_rows,)),
        "labels_": _array(
            np.intp, "m", lambda at, sizes: np.array_equal(np.unique(at), np.arange(sizes["k"]))
        ),
    },
    "growth": {"result_": _record("growth-fit")},
}

_RESULTS: dict[str, _Layout] = {
    "ellipsoid": {
        "center": _floats("n"),
        "feature_names": lambda names, sizes: (
            names is None or (isinstance(names, tuple) and _are_names(names, sizes))
        ),
    },
    "ellipsoid-fit": {
        "ellipsoid": _ellipsoid("n"),
        "weights": _by_row(_floats("m")),
        "n_iter": _INT,
        "converged": _BOOL,
        **dict.fromkeys(["beta", "objective", "gap", "threshold"], _FLOAT),
    },
}


def _check(thing: object, layout: _Layout) -> None:
    sizes = _Sizes()
    for name, test in layout.items():
        if not test(getattr(thing, name, _ABSENT), sizes):
            raise ValueError(f"{type(thing).__name__}.{name} is missing, or does not fit the rest")


def check_estimator(name: str, model: object) -> None:
    """Refuse a fitted estimator of the built-in method ``name`` unless it is whole."""
    _check(model, _COLUMNS | _METHODS[name] if name in _METHODS else {})


def check_record(name: str, result: object) -> None:
    """The same for a result. Those not listed here check themselves as they are restored."""
    _check(result, _RESULTS.get(name, {}))
