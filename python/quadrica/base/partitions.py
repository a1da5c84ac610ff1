"""Passes of a method's own over Dask's partitions. Importing this needs the ``dask`` extra."""

from .._backends.dask.columns import Columns, check_beside, frozen, joined, thawed
from .._backends.dask.graph import Blocks
from .._backends.dask.training import Partitioned
from .._backends.dask.version import SameVersionOnly

__all__ = [
    "Blocks",
    "Columns",
    "Partitioned",
    "SameVersionOnly",
    "check_beside",
    "frozen",
    "joined",
    "thawed",
]
