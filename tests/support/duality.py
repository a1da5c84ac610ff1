"""The ellipsoid problem's duality gap, which certifies a fit without a second solver."""

import numpy as np

from .datasets import Array


def certified_gap(X: Array, weights: Array, beta: float) -> float:
    """The duality gap that the weights prove, worked out again in NumPy."""
    m, n = X.shape
    tail = max((1 - beta) * m, 1.0)
    if abs(weights.sum() - 1) > 1e-10 or weights.min() < 0 or weights.max() * tail > 1 + 1e-10:
        return np.inf
    centred = X - weights @ X
    root = np.linalg.qr(centred * np.sqrt(weights)[:, None], mode="r")
    scores = np.sort(np.square(centred @ np.linalg.inv(root)).sum(axis=1))[::-1]
    return float(n / 2 * np.log(np.clip(tail - np.arange(m), 0, 1) @ scores / tail / n))
