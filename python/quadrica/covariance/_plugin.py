"""The covariance family's entry in the registry."""

from .._registry import Method, hookimpl
from ._gaussian import GaussianCovariance


@hookimpl
def quadrica_methods() -> list[Method]:
    return [Method("gaussian", "covariance", GaussianCovariance, "Mean and covariance")]
