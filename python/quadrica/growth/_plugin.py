"""The growth family's entry in the registry."""

from ..plugins import Method, hookimpl
from ._estimator import GrowthCurve


@hookimpl
def quadrica_methods() -> list[Method]:
    return [Method("growth", "curve", GrowthCurve, "Logistic, Gompertz or Richards growth curve")]
