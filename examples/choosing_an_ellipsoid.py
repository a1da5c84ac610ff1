"""Draw the manual's picture of four ellipses on the same data, to the path given."""

import sys

import numpy as np
import quadrica
from matplotlib import pyplot

rng = np.random.default_rng(2)
X = np.vstack(
    [
        rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 170),
        rng.normal([3.5, -2], 0.4, (30, 2)),
    ]
)
figure, ax = pyplot.subplots(figsize=(7, 4), layout="constrained")
quadrica.GaussianCovariance().fit(X).plot_tolerance(X, ax=ax, label="Gaussian, 97.5%")
quadrica.ConditionalMVE(1.0).fit(X).plot(ax=ax, label="conditional, beta = 1")
quadrica.RobustMCD().fit(X).plot_tolerance(ax=ax, label="MCD, reweighted, 97.5%")
quadrica.RobustMVE().fit(X).raw_ellipsoid_.plot(ax=ax, label="MVE, around half the rows")
figure.legend(loc="outside right upper")
figure.savefig(sys.argv[1], dpi=90)
