"""Output is the user's own cells and ours; and nothing raw reaches the terminal."""

import datetime
import decimal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

CELLS = {
    "well": ["1.1", "1.10", "1.2", "1.3"],
    "zip": ["02100", "10115", "00501", "75001"],
    "key": ["1234567890123456789", "1234567890123456799", "5", "71"],
    "price": ["2.50", "3.25", "NA", "-4.00"],
    "u": ["0.30000000000000004", "-2.50", "7", "1e-3"],
}
CONTENT = pl.DataFrame(CELLS).write_csv()


def sheet(path="out.xlsx"):
    book = CalamineWorkbook.from_path(path)
    rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    return {head: cells for head, *cells in zip(*rows, strict=True)}


@pytest.mark.parametrize("options", ["", "--columns u"])
@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_text_keeps_every_cell(run, written, options, suffix, delimiter):
    run(f"fit gaussian in {options} --output out.{suffix}", CONTENT)
    assert written(f"out.{suffix}", delimiter).items() >= CELLS.items()


@pytest.mark.parametrize("options", ["", "--columns u"])
def test_typed_formats_lose_nothing(run, options):
    run(f"fit gaussian in {options} --output out.xlsx", CONTENT)
    run(f"fit gaussian in {options} --output out.parquet")
    for found in sheet(), pl.read_parquet("out.parquet").to_dict(as_series=False):
        assert all(found[name] == CELLS[name] for name in ["well", "zip", "key"])
        assert found["u"] == [0.1 + 0.2, -2.5, 7, 0.001]
    assert sheet()["price"] == [2.5, 3.25, "NA", -4]


def test_unused_columns_that_only_look_like_numbers(run):
    cells = {"phone": ["+4420", "+4431"], "code": ["1E1", "2E2"], "limit": ["inf", "3"]}
    content = pl.DataFrame({**cells, "dose": ["None", "5"], "u": [1.5, 4]}).write_csv()
    run("fit gaussian in --columns u --output out.xlsx", content)
    run("fit gaussian in --columns u --output out.parquet")
    assert sheet().items() >= cells.items()
    assert pl.read_parquet("out.parquet")["dose"].to_list() == ["None", "5"]


def test_a_row_of_empty_cells_keeps_its_place(run, written):
    run("fit gaussian in --output out.csv", 'u\n1.5\n""\n4.5\n')
    assert written() == {"u": ["1.5", "", "4.5"], "distance": ["1.0", "", "1.0"]}


def test_semicolons_and_decimal_commas_are_kept(run, written):
    run("fit gaussian in --output out.csv", "u;v\n-1,50;a\n1.200,5;b\n")
    assert written("out.csv", ";") == {
        "u": ["-1,50", "1.200,5"],
        "v": ["a", "b"],
        "distance": ["1,0"] * 2,
    }


def test_a_sheet_keeps_its_types(run, workbook):
    day = datetime.date(2024, 3, 1)
    rows = [["u", "code", "day", "ok"], [1.5, "12", (day, "d/m/yy"), True], [4, 12, "never", False]]
    run("fit gaussian in --columns u --output out.xlsx", workbook(rows))
    assert (
        sheet().items() >= {"code": ["12", 12], "day": [day, "never"], "ok": [True, False]}.items()
    )


def test_what_a_sheet_would_change_is_written_as_text(run, written):
    frame = pl.DataFrame(
        {
            "u": [1.5, 2.5],
            "day": [datetime.date(1850, 1, 2), datetime.date(1950, 1, 2)],
            "key": [1234567890123456789, 5],
            "exact": [decimal.Decimal("1.25"), decimal.Decimal("12345678901234567.25")],
            "list": [[1, 2], []],
            "wait": [datetime.timedelta(hours=30), None],
        }
    )
    frame.write_parquet("in")
    run("fit gaussian in --columns u --output out.xlsx")
    found = sheet()
    assert found["day"] == ["1850-01-02", datetime.date(1950, 1, 2)]
    assert (found["key"], found["exact"]) == (
        ["1234567890123456789", 5],
        [1.25, "12345678901234567.25"],
    )
    run("fit gaussian in --columns u --output out.csv")
    assert (written()["list"], written()["wait"]) == (["[1, 2]", "[]"], ["1d 6h", ""])
    run("fit gaussian in --columns u --output out.parquet")
    assert pl.read_parquet("out.parquet").drop("distance").equals(frame)


def test_a_cell_too_long_for_a_sheet_is_refused(run, tmp_path):
    with pytest.raises(ValueError, match="line 3, column 'note' has 40000 characters"):
        run("fit gaussian in --output out.xlsx", f"note,u\na,1\n{'x' * 40_000},4\n")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_names_that_look_like_patterns(run, facts, suffix):
    X = np.random.default_rng(0).normal(size=(20, 2))
    content = "^a.*$,ab,*,^k.*$\n" + "".join(
        f"{a},{b},{'pq'[i % 2]},{'xy'[i // 10]}\n" for i, (a, b) in enumerate(X)
    )
    options = f"--target ^k.*$ --categorical * --output out.{suffix} --table t.{suffix}"
    first = facts(f"fit lda in {options} --save m --report r.html", content)
    assert first["features"] == ["^a.*$", "ab", "*=q"]
    assert (
        facts(f"fit lda out.{suffix} --target ^k.*$ --categorical *")["fitted"] == first["fitted"]
    )
    assert run("predict m in").startswith("^a.*$,ab,*,^k.*$,prediction\n")
    assert "Group p" in run(f"fit ward in --group * --id ^k.*$ --table t.{suffix} --report r.html")


def command(tmp_path, *words, prelude=""):
    script = f"{prelude}\nfrom quadrica.cli import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", script, *words], capture_output=True, text=True, cwd=tmp_path
    )


def test_escape_sequences_are_shown_as_text(tmp_path):
    (tmp_path / "in").write_text(
        "u\x1b[2J,kind\n1,\x1b]0;a\x07\n2.5,\x1b]0;a\x07\n7,\x07\n9,\x07\n"
    )
    done = command(tmp_path, "fit", "lda", "in", "--target", "kind")
    assert r"\x1b]0;a\x07" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_failed_write_is_one_line(tmp_path, suffix):
    (tmp_path / "in").write_text("u\n" + "1.5\n2.25\n7.5\n" * 20)
    prelude = "import resource as r, sys; sys.dont_write_bytecode = True\n"
    prelude += "r.setrlimit(r.RLIMIT_FSIZE, (99, 99))"
    done = command(tmp_path, "fit", "gaussian", "in", "--output", f"out.{suffix}", prelude=prelude)
    assert (done.returncode, done.stderr) == (
        1,
        f"error: out.{suffix}: file too large\n",
    )
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
