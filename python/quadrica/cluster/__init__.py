"""Ward's hierarchical clustering."""

from ._dendrogram import Dendrogram
from ._ward import ward, ward_from_distances

__all__ = ["Dendrogram", "ward", "ward_from_distances"]
