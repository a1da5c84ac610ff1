"""``python -m benchmarks [FAMILY ...]`` prints the table."""

import argparse
import importlib
import os
import platform
from importlib import metadata

from .harness import HEADER

FAMILIES = ["ellipsoid", "ward", "discriminant", "growth", "robust", "cli"]
PACKAGES = ["quadrica", "numpy", "scipy", "scikit-learn", "cvxpy", "clarabel", "fastcluster"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    families = parser.parse_args().families or FAMILIES
    if unknown := set(families) - set(FAMILIES):
        parser.error(f"no such family: {', '.join(unknown)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {metadata.version(name)}" for name in PACKAGES))
    for family in families:
        print(f"\n{HEADER}")
        for row in importlib.import_module(f".{family}", __package__).rows():
            print(row, flush=True)


main()
