"""Reading rows in the same way whether they are in memory or in Dask's partitions."""

from .._backends.lazy import count_nonzero, in_memory, rowwise
from .._backends.moments import Keep
from .._backends.training import InMemory, Training, training
from .._runtime import Job

__all__ = [
    "InMemory",
    "Job",
    "Keep",
    "Training",
    "count_nonzero",
    "in_memory",
    "rowwise",
    "training",
]
