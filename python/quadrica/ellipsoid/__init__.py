"""Conditional minimum-volume ellipsoids, and the classifier built on them."""

from ..base import Ellipsoid
from ._fit import EllipsoidFit, ellipsoid_path, minimum_volume_ellipsoid, penalized_ellipsoid

__all__ = [
    "Ellipsoid",
    "EllipsoidFit",
    "ellipsoid_path",
    "minimum_volume_ellipsoid",
    "penalized_ellipsoid",
]
