import subprocess
import sys
import textwrap

import matplotlib
import pytest

from tests.support import datasets

matplotlib.use("Agg")


def _or_skip(load):
    def loader(name):
        try:
            return load(name)
        except FileNotFoundError as error:
            pytest.skip(str(error))

    return loader


@pytest.fixture
def labelled():
    return _or_skip(datasets.labelled)


@pytest.fixture
def reference_file():
    return _or_skip(datasets.reference_file)


@pytest.fixture
def iris():
    return datasets.labelled("iris")


@pytest.fixture
def python():
    """Runs a script in a new interpreter, and gives what it printed."""

    def run(script, **options):
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def ax():
    from matplotlib import pyplot

    yield pyplot.subplots()[1]
    pyplot.close("all")
