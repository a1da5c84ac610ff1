from collections.abc import Callable
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Table: TypeAlias = NDArray[np.float64] | NDArray[np.float32]
_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.uintp]
_Run: TypeAlias = tuple[int, Callable[[float], None] | None]
_Stop: TypeAlias = tuple[float, int]
_Fields: TypeAlias = dict[str, Any]

VERSION: str

def available_cores() -> int: ...

@final
class Shape:
    def __new__(cls, center: _Floats, covariance: _Floats) -> Shape: ...
    @staticmethod
    def from_parts(parts: _Fields) -> Shape: ...
    def to_parts(self) -> _Fields: ...
    @property
    def columns(self) -> int: ...
    @property
    def rank(self) -> int: ...
    def center(self) -> _Floats: ...
    def covariance(self) -> _Floats: ...
    def axes(self, run: _Run) -> tuple[_Floats, _Floats]: ...
    def log_det_q(self) -> float: ...
    def squared_distance(self, table: _Table, run: _Run) -> _Floats: ...
    def log_likelihood(
        self, table: _Table, weights: _Floats | None, beta: float, run: _Run
    ) -> float: ...

@final
class QuadraticRule:
    def __new__(
        cls, shapes: list[Shape], intercepts: list[float], columns: list[int], width: int
    ) -> QuadraticRule: ...
    def predict(self, table: _Table, run: _Run) -> _Indices: ...
    def values(self, table: _Table, softmax: bool, run: _Run) -> _Floats: ...

def ellipsoid_path(
    table: _Table, weights: _Floats | None, betas: list[float], stop: _Stop, run: _Run
) -> list[_Fields]: ...
def penalized_ellipsoid(
    table: _Table, weights: _Floats | None, penalty: float, stop: _Stop, run: _Run
) -> _Fields: ...
def fit_classifier(
    data: tuple[_Table, _Indices, _Floats | None],
    betas: list[float],
    rule: str,
    stop: _Stop,
    run: _Run,
) -> _Fields: ...
def select_betas(
    data: tuple[_Table, _Indices, list[tuple[_Indices, _Indices]]],
    betas: list[float],
    rule: str,
    stop: _Stop,
    run: _Run,
) -> _Fields: ...
