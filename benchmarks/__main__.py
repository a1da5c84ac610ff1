"""Time Quadrica beside its peers, and end with one table of all rows, worst ratio first."""

import argparse
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from . import report
from .harness import Row

FAMILIES = ["ellipsoid", "ward", "discriminant", "growth", "robust", "cli", "dask", "width"]


def _rows(family: str, words: list[str]) -> Iterator[Row]:
    def wanted(job: str) -> bool:
        return all(word in job.lower() for word in words)

    module = importlib.import_module(f".{family}", __package__)
    # Only the width family knows its rows' names before it has timed them.
    rows = module.rows(wanted) if family == "width" else module.rows()
    return (row for row in rows if wanted(row.job))


def main() -> None:
    known = [name for name in FAMILIES if importlib.util.find_spec(f".{name}", __package__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(known))
    parser.add_argument(
        "--match",
        default="",
        metavar="WORDS",
        help="only rows whose name holds all these words; by default, of the width family",
    )
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the table here too")
    options = parser.parse_args()
    families = options.families or (["width"] if options.match else known)
    if unknown := set(families) - set(known):
        parser.error(f"no such family: {', '.join(unknown)}")
    if options.markdown and not options.markdown.parent.is_dir():
        parser.error(f"cannot write {options.markdown}: its folder does not exist")

    rows = []
    for family in families:
        for row in _rows(family, options.match.lower().split()):
            print(row, file=sys.stderr, flush=True)
            rows.append(row)
    if not rows:
        parser.error(f"no row matches {options.match!r}")
    print(f"\n{report.text(rows)}")
    if options.markdown:
        report.write_markdown(rows, options.markdown)
    if wrong := [row.job for row in rows if row.wrong]:
        sys.exit("\n".join(["wrong answers:", *wrong]))


main()
