"""The ellipsoid family's entry in the registry."""

from ..plugins import Method, hookimpl
from ._classifier import EllipsoidClassifier, EllipsoidClassifierCV
from ._conditional import ConditionalMVE


@hookimpl
def quadrica_methods() -> list[Method]:
    return [
        Method(
            "cmve",
            "covariance",
            ConditionalMVE,
            "Conditional minimum-volume ellipsoid",
            distributed=True,
        ),
        Method(
            "ellipsoid-classifier",
            "classify",
            EllipsoidClassifier,
            "One ellipsoid a class",
            distributed=True,
        ),
        Method(
            "ellipsoid-classifier-cv",
            "classify",
            EllipsoidClassifierCV,
            "One ellipsoid a class, with each beta chosen by cross-validation",
        ),
    ]
