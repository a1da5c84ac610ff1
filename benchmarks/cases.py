"""A job's input, and the checks that several families share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from tests.support.datasets import Array, make, make_classes

from .job import Call, Check, Contest

#: From a kind of data and the numbers of rows, columns and classes, a table and its labels.
Source = Callable[[str, int, int, int], tuple[Array, Array | None]]


def _clumped(z: Array, rng: np.random.Generator) -> Array:
    """Thirty clumps, whose sizes fall as 1/k and whose widths vary tenfold."""
    shares = 1 / np.arange(1, 31)
    clump = rng.choice(30, len(z), p=shares / shares.sum())
    centres = rng.laplace(size=(30, z.shape[1]))
    widths = 10 ** rng.uniform(-1.3, -0.3, (30, 1))
    return centres[clump] + widths[clump] * z


def _correlated(z: Array, rng: np.random.Generator) -> Array:
    """Each column correlates by 0.95 with the next."""
    places = np.arange(z.shape[1])
    return z @ np.linalg.cholesky(0.95 ** np.abs(places - places[:, None])).T


#: The sweeps' own kinds. Each turns standard normal rows into rows with a spread of about 1.
KINDS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "clumped": _clumped,
    "correlated": _correlated,
    "heavy-tailed": lambda z, rng: np.sign(z) * 2 * rng.pareto(3, z.shape),
    "tied": lambda z, rng: rng.poisson(rng.gamma(8, 0.5, (len(z), 1)), z.shape) / 2 - 2,
}


def _names(a: Array) -> list[str]:
    return [f"x{j}" for j in range(a.shape[1])]


#: Each turns an array into what a user would pass.
INTERFACES: dict[str, Callable[[Array], Any]] = {
    "array": lambda a: a,
    "pandas": lambda a: pd.Series(a) if a.ndim == 1 else pd.DataFrame(a, columns=_names(a)),
    "polars": lambda a: pl.Series(a) if a.ndim == 1 else pl.DataFrame(a, _names(a), orient="row"),
    "float32": lambda a: a.astype(np.float32) if a.dtype.kind == "f" else a,
    "Fortran order": np.asfortranarray,
    "string labels": lambda a: a,
}


def single(a: Array) -> Array:
    """Values that float32 can hold, so that every interface carries the same numbers."""
    return a.astype(np.float32).astype(np.float64)


@lru_cache(2)
def standard(kind: str, m: int, n: int, classes: int) -> tuple[Array, Array | None]:
    """The tests' generators."""
    return make_classes(m, n, classes, kind=kind) if classes > 1 else (make(kind, m, n), None)


@lru_cache(4)
def unseen(kind: str, m: int, n: int, classes: int) -> tuple[Array, Array]:
    """The sweeps' generators, which no test or target uses."""
    rng = np.random.default_rng([m, n])
    X = KINDS[kind](rng.standard_normal((m, n)), rng)
    # Each class is a little smaller than the one before, and has its own centre.
    labels = (classes * (rng.permutation(m) / m) ** 1.3).astype(int)
    if classes > 1:
        X += np.round(4 * rng.standard_normal((classes, n)) / np.sqrt(n), 1)[labels]
    return single(X + 3), labels


@dataclass(frozen=True)
class Case:
    """One input, made on first use. ``X`` and ``y`` are the objects that both sides are given."""

    kind: str
    m: int
    n: int
    classes: int = 1
    interface: str = "array"
    source: Source = standard

    @property
    def size(self) -> str:
        return f"{self.m:,} x {self.n:,}"

    @cached_property
    def plain(self) -> Array:
        return self.source(self.kind, self.m, self.n, self.classes)[0]

    @cached_property
    def codes(self) -> Any:
        return self.source(self.kind, self.m, self.n, self.classes)[1]

    def given(self, array: Array) -> Any:
        return INTERFACES[self.interface](array)

    @cached_property
    def X(self) -> Any:
        return self.given(self.plain)

    @cached_property
    def y(self) -> Any:
        if self.codes.dtype.kind == "U":
            return self.codes
        if self.interface == "string labels":
            return np.array(["alder", "birch", "cedar", "douglas fir"], dtype=object)[self.codes]
        return self.given(self.codes)

    @cached_property
    def weights(self) -> Array:
        return np.arange(self.m) % 3 + 1

    def close(self, ours: Any, theirs: Any) -> bool:
        """Equal but for rounding, which for float32 is the peer's: it may compute in that type."""
        digits = 1e-2 if self.interface == "float32" else 1e-6
        theirs = np.ravel(theirs)
        return np.allclose(np.ravel(ours), theirs, digits, digits * np.abs(theirs).mean())


def in_gram_passes(case: Case, ours: Call, check: Check) -> Contest:
    """For a job that no peer can do, the unit of time is NumPy's ``X.T @ X``."""
    X = case.plain
    return Contest(ours, {"a Gram pass": lambda: X.T @ X}, check, yardstick=True)


def mostly_equal(ours: Any, theirs: Any, share: float = 0.998) -> bool:
    return bool(np.mean(np.asarray(ours) == np.asarray(theirs)) > share)


def same_partition(ours: Any, theirs: Any) -> bool:
    return len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))
