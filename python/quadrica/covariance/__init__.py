"""Gaussian and robust estimates, Mahalanobis distances, and outliers."""

from ._distance import DistanceSplit, mahalanobis, split_mahalanobis, squared_mahalanobis

__all__ = ["DistanceSplit", "mahalanobis", "split_mahalanobis", "squared_mahalanobis"]
