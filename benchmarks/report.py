"""The closing table, worst ratio first, with the hardware and versions that it was measured on."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from .harness import COLUMNS, HEADER, Row
from .robust import has_r

PACKAGES = "quadrica numpy scipy scikit-learn fastcluster cvxpy clarabel pandas polars dask"
#: In a Markdown file that has these two lines, only what lies between them is replaced.
BEGIN, END = "<!-- table -->", "<!-- end of table -->"
_R_VERSIONS = """
cat(paste("R", getRversion()), paste("robustbase", packageVersion("robustbase")),
    paste("rrcov", packageVersion("rrcov")), sep = ", ")
"""


def _hardware() -> str:
    name, vectors = platform.processor() or platform.machine(), []
    with suppress(OSError, IndexError):
        info = Path("/proc/cpuinfo").read_text()
        name = re.findall(r"model name\s*: (.*)", info)[0]
        vectors = [v for flag, v in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in info]
    system = f"{platform.system()} on {platform.machine()}"
    return ", ".join([name, f"{os.cpu_count()} cores", *vectors[:1], system])


def _versions() -> str:
    found = [f"Python {platform.python_version()}"]
    for name in PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    if has_r():
        script = " ".join(_R_VERSIONS.split())
        found.append(subprocess.check_output(["Rscript", "-e", script], text=True).strip())
    return ", ".join(found)


def _preamble(rows: list[Row]) -> list[str]:
    ratios = [row.ratio for row in rows if not row.yardstick]
    count = f"Rows: {len(ratios)} beside a peer, of which {sum(r < 1 for r in ratios)} are slower"
    count += f" than it, and then {len(rows) - len(ratios)} in units of a simpler job."
    return [f"Hardware: {_hardware()}.", f"Versions: {_versions()}.", count]


def _ranked(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (not row.wrong, row.yardstick, row.ratio))


def text(rows: list[Row]) -> str:
    return "\n".join([*_preamble(rows), "", HEADER, *map(str, _ranked(rows))])


def write_markdown(rows: list[Row], path: Path) -> None:
    """Replace the table in the file, or add it at the end. The file's other text is kept."""
    lines = [COLUMNS, ("---", "--:", "---", "--:", "--:", "---")]
    lines += [row.cells() for row in _ranked(rows)]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    before, _, rest = (path.read_text("utf-8") if path.exists() else "").partition(BEGIN)
    block = "\n\n".join([BEGIN, *_preamble(rows), table, END])
    path.write_text(before + block + (rest.partition(END)[2] or "\n"), "utf-8")
