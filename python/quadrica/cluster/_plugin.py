"""The clustering family's entry in the registry."""

from .._registry import Method, hookimpl
from ._estimator import WardClustering


@hookimpl
def quadrica_methods() -> list[Method]:
    return [Method("ward", "cluster", WardClustering, "Ward's exact hierarchical clustering")]
