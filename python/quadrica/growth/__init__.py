"""Logistic, Gompertz and Richards growth curves."""

from ._batch import GrowthFits, fit_growth_batch
from ._fit import GrowthFit, fit_growth

__all__ = ["GrowthFit", "GrowthFits", "fit_growth", "fit_growth_batch"]
