"""The benchmarks may import the tests' generators, and not the reverse."""

import re
from pathlib import Path

TESTS = Path(__file__).parent.parent
#: The text is searched, because some tests hold scripts for another interpreter in strings.
IMPORT = re.compile(r"\b(from|import)\s+benchmarks\b")


def test_no_test_imports_the_benchmarks() -> None:
    importers = [path for path in TESTS.rglob("*.py") if IMPORT.search(path.read_text("utf-8"))]
    assert importers == []
