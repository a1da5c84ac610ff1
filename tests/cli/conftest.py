import csv
import io
import json
import shlex

import pytest
import xlsxwriter
from quadrica.cli import app
from typer.testing import CliRunner


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Runs a command in an empty folder, with any content in the file ``in``."""
    monkeypatch.chdir(tmp_path)

    def call(command, content=None, **options):
        if content is not None:
            (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False, **options)
        assert result.exit_code == 0, result.output
        return result

    return call


@pytest.fixture
def run(invoke):
    return lambda *arguments, **options: invoke(*arguments, **options).stdout


@pytest.fixture
def facts(run):
    return lambda command, content=None: json.loads(run(f"{command} --json", content))


@pytest.fixture
def written(tmp_path):
    """The columns of a CSV file, as text."""

    def read(name="out.csv", delimiter=","):
        with open(tmp_path / name, newline="", encoding="utf-8") as file:
            columns = zip(*csv.reader(file, delimiter=delimiter), strict=True)
            return {head: cells for head, *cells in columns}

    return read


@pytest.fixture
def workbook():
    """Makes an xlsx file. A cell that is a pair has a number format, or is a formula's result."""

    def make(rows):
        with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    if not isinstance(cell, tuple):
                        sheet.write(i, j, cell)
                    elif str(cell[0]).startswith("="):
                        sheet.write_formula(i, j, cell[0], None, cell[1])
                    else:
                        sheet.write(i, j, cell[0], book.add_format({"num_format": cell[1]}))
        return file.getvalue()

    return make
