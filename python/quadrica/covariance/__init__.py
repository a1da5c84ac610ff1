"""Gaussian estimates and Mahalanobis distances."""

from ._distance import DistanceSplit, mahalanobis, split_mahalanobis, squared_mahalanobis

__all__ = ["DistanceSplit", "mahalanobis", "split_mahalanobis", "squared_mahalanobis"]
