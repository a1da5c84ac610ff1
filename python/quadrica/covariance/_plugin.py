"""The covariance family's entry in the registry."""

from ..plugins import Method, hookimpl
from ._chart import HotellingChart
from ._gaussian import GaussianCovariance
from ._outliers import OutlierDetector
from ._regularized import RegularizedMCD
from ._robust import RobustMCD, RobustMVE


@hookimpl
def quadrica_methods() -> list[Method]:
    return [
        Method(
            "gaussian", "covariance", GaussianCovariance, "Mean and covariance", distributed=True
        ),
        Method(
            "mcd",
            "covariance",
            RobustMCD,
            "Robust minimum covariance determinant",
            distributed=True,
        ),
        Method("mve", "covariance", RobustMVE, "Robust minimum-volume ellipsoid", distributed=True),
        Method(
            "mrcd",
            "covariance",
            RegularizedMCD,
            "Robust and regularized, for any number of columns",
            distributed=True,
        ),
        Method(
            "outliers",
            "outliers",
            OutlierDetector,
            "Outlier p-values from a robust fit",
            distributed=True,
        ),
        Method(
            "hotelling-chart",
            "outliers",
            HotellingChart,
            "Hotelling's T-squared control chart",
            distributed=True,
        ),
    ]
