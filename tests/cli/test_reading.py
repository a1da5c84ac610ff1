"""A file gives all its rows as they are written, or a stop that names the place and the cause."""

import csv
import datetime
import io

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose
from quadrica.cli.tables.layout import Layout
from quadrica.cli.tables.reading import read

ROWS = ["5.1,3.5,1.4,a", "4.9,3.0,1.2,a", "4.7,3.2,1.3,a", "7.0,3.2,4.7,b", "6.4,3.3,4.5,b"]
BODY = "".join(f"{row}\n" for row in ROWS)
CLEAN = "u,v,w,kind\n" + BODY
MEANS = [5.62, 3.24, 2.62]


def test_the_boiler_table(facts, reference_file):
    found = facts(f"fit gaussian {reference_file('process/boiler.txt')}")
    assert (found["rows"], len(found["columns_used"])) == (25, 8)
    assert found["fitted"]["location"][0] == pytest.approx(525)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", " "),
        "  " + CLEAN.replace(",", "    ").replace("\n", "  \r\n "),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace(",", " ").replace(" a", ' "one kind"'),
        "Trial one\n"
        + CLEAN.replace("kind", "the kind").replace(",a", ",a b").replace(",b", ",c d"),
        CLEAN.replace(",", ", "),
        "Title\r\r\nof the trial\r\r\n" + CLEAN.replace("\n", "\r\r\n"),
        CLEAN.rstrip(),
        "# " + CLEAN.replace(",", " "),
        # As R writes a table: the header has no name for the row names.
        '"u","v","w","kind"\n' + "".join(f'"{at}",{row}\n' for at, row in enumerate(ROWS, 1)),
        "u v w kind\n" + "".join(f"r{at} {row}\n" for at, row in enumerate(ROWS)).replace(",", " "),
        CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    ],
)
def test_layouts(facts, content):
    found = facts("fit gaussian in", content)
    assert (found["rows"], found["columns_used"]) == (5, ["u", "v", "w"])
    assert_allclose(found["fitted"]["location"], MEANS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BODY, "line 1 holds numbers where the column names should be"),
        ("NA,NA,NA,a\n" + BODY, "line 1 holds numbers"),
        ("Trial\n5.0,,1.1,a\n" + BODY, "line 2 holds numbers"),
        ("u,,w,kind\n" + BODY, r"line 2 has a value in column 2, which has no name.*\(line 1\)"),
        ("u,v,w\n" + BODY, "line 2 has a value in column 4"),
        (CLEAN.replace(",", " ").replace(" 3.0", ""), "line 3 has fewer cells"),
        (CLEAN.replace("1.2,a", '1.2,"a'), "line 3 opens a quote"),
        (CLEAN.replace("1.2,a", '1.2,"').replace("1.3,a", '1.3,"'), "line 3 has a stray quote"),
        (CLEAN.replace("1.2,a", '1.2,"big').replace("4.7,b", '4.7,5"'), "line 3 has a stray quote"),
        ("time,od\n1,0,67\n2,0,40\n3,0,30\n", "line 2 has a value in column 3"),
        (",a,b\ns0,ND,x\ns1,4.8,8.7\ns2,1.2,3.3\n", "line 2, column 'a' holds 'ND'"),
        ("who,a\nx,1\ny,4\nz,8\nAll,13\nSource: lab\n", "line 5.*sums up the others"),
        (CLEAN + BODY * 4999 + "1,2,3,a,4\n" + BODY, "line 25002 has a value in column 5"),
        (CLEAN.replace("4.7,b", "1e305,b"), "line 5, column 'w' holds '1e305'"),
        (CLEAN.replace("4.7,b", "TRUE,b"), "line 5, column 'w' holds 'TRUE'"),
        ("u,v\n" + "".join(f"{at**2} mm,{at % 3}\n" for at in range(20)), "'u' holds '0 mm'"),
        ("", "no rows"),
        ("u,v\n", "no rows"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "not a workbook"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_stops(run, content, message):
    with pytest.raises(ValueError, match=message):
        run("fit gaussian in", content)


@pytest.mark.parametrize("header", [",hot,wet", '"hot","wet"'])
def test_a_header_over_no_numbers(facts, header):
    rows = "".join(f'"s{at}",{at % 2 == 0},{at % 3 == 0}\n' for at in range(12))
    found = facts("fit gaussian in", f"{header}\n{rows}")
    assert (found["rows"], found["features"]) == (12, ["hot", "wet"])


def test_a_year_may_be_a_name(facts):
    assert facts("fit gaussian in", "2019,total\n1.5,2\n3,7\n4,5\n")["features"] == [
        "2019",
        "total",
    ]


def test_merged_cells_belong_to_each_of_their_rows(facts):
    with xlsxwriter.Workbook("in") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 1, ["u", 1.5, 2.5, 7, 9])
        sheet.write(0, 0, "kind")
        sheet.merge_range(1, 0, 2, 0, "a")
        sheet.merge_range(3, 0, 4, 0, "b")
    assert facts("fit lda in --target kind")["fitted"]["means"] == [[2], [8]]


def test_a_file_without_a_header(facts):
    assert_allclose(facts("fit gaussian in --header-line 0", BODY)["fitted"]["location"], MEANS)


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('pipe 5"', 'pipe 5"'),
        ('"a" or "b"', '"a" or "b"'),
        (' "a, b"', "a, b"),
        ('"a, b" ', "a, b"),
        ('"say ""a"""', 'say "a"'),
        ('" two\nlines "', " two\nlines "),
        pytest.param("x" * 140_000, "x" * 140_000, id="long"),
    ],
)
def test_cells_are_read_as_written(run, written, cell, text):
    run("fit gaussian in --output out.csv", CLEAN.replace("1.2,a", f"1.2,{cell}"))
    with open("out.csv", newline="") as file:
        assert pl.read_csv(io.StringIO(file.read()))["kind"].to_list() == ["a", text, "a", "b", "b"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_lines_are_those_of_an_editor(facts, end):
    content = CLEAN.replace("kind", '"the\nkind"').replace("1.4,a", '1.4,"a\n\nb"\n')
    content = content.replace("7.0", "seven").replace("\n", end)
    with pytest.raises(ValueError, match="line 9, column 'u' holds 'seven'"):
        facts("fit gaussian in", content)
    assert facts("fit gaussian in --skip-line 9")["fitted"]["location"][0] == pytest.approx(5.275)


@pytest.mark.parametrize("quoted", [0.0, 0.9])
def test_large_files_split_as_the_standard_library_does(tmp_path, quoted):
    """These are cut among threads, perhaps within a quoted cell."""
    rng = np.random.default_rng(0)
    notes = np.where(rng.random(30_000) < quoted, 'a "b",\n' * 40 + "c", "d" * 300)
    with open(tmp_path / "in", "w", newline="") as file:
        csv.writer(file).writerows([("n", "note"), *enumerate(notes)])
    cells = read(str(tmp_path / "in"), Layout())
    assert cells.columns["note"].to_list() == notes.tolist()
    heights = np.char.count(notes, "\n") + 1
    assert cells.lines.tolist() == (2 + np.cumsum(heights) - heights).tolist()


def test_a_sheet_names_its_own_rows(facts, workbook):
    rows = [[], ["", "u\n(cm)", "v"], ["", 1.234, 2], ["", 2.5, "?"], ["", 3.125, 7], ["", 4, 1]]
    with pytest.raises(ValueError, match=r"row 4, column 'v' holds '\?'"):
        facts("fit gaussian in", workbook(rows))
    assert_allclose(
        facts("fit gaussian in --skip-line 4")["fitted"]["location"], [8.359 / 3, 10 / 3]
    )


def test_a_sheets_numbers_need_no_decimal_mark(facts, workbook):
    rows = [["u", "v"], [1.234, "1,5"], [2.125, "2,5"], [3.641, "5,0"]]
    assert_allclose(facts("fit gaussian in", workbook(rows))["fitted"]["location"], [7 / 3, 3])


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!"])
def test_a_sheets_errors_are_named(run, workbook, error):
    rows = [["u", "kind"], [1.5, "a"], [("=1/0", error)] * 2, [2.5, "b"], [4, "b"]]
    with pytest.raises(ValueError, match=f"row 3, column 'u' holds '{error}'"):
        run("fit gaussian in", workbook(rows))
    rows[2][0] = 2
    with pytest.raises(ValueError, match=f"row 3, column 'kind' holds '{error}'"):
        run("fit lda in --target kind", workbook(rows))


def test_a_wide_table(facts):
    X = np.random.default_rng(0).normal(size=(6, 20_000)).round(2)
    text = pl.DataFrame(X).with_columns(y=np.arange(6) % 2).write_csv(separator=";")
    found = facts("fit prototype in --target y --output out.csv", text.replace(".", ","))
    assert (found["rows"], len(found["columns_used"])) == (6, 20_000)


HOURS = np.arange(0, 30, 1.5)
READINGS = 1 / (1 + np.exp(5 - HOURS / 2))


def curve(times):
    return pl.DataFrame({"t": times, "y": READINGS}).write_csv()


@pytest.mark.parametrize(
    ("spell", "option"),
    [
        (lambda h: f"{int(h)}:{h % 1 * 60:02.0f}:00", ""),
        (lambda h: f"{h * 3600:.0f}s", ""),
        (lambda h: f"{h * 60:g} min", ""),
        (lambda h: f"{int(h)}h {h % 1 * 60:.0f}min", ""),
        (lambda h: str(datetime.timedelta(hours=h)), ""),
        (lambda h: f"{int(h)}:{h % 1 * 60:02.0f}", "--date-format %H:%M"),
        (lambda h: f"{h * 60:.0f}:00", "--date-format %M:%S"),
    ],
)
def test_elapsed_times(run, facts, spell, option):
    command = f"fit growth in --time t --target y {option}"
    assert "rates are per hour" in run(command, curve([spell(h) for h in HOURS]))
    assert facts(command)["fitted"]["rate"] == pytest.approx(0.5)


@pytest.mark.parametrize("form", ["[h]:mm:ss", "h:mm:ss"])
def test_a_sheets_times_and_durations(facts, workbook, form):
    rows = [["t", "y"], *([(h / 24, form), y] for h, y in zip(HOURS, READINGS, strict=True))]
    found = facts("fit growth in --time t --target y", workbook(rows))
    assert (found["fitted"]["rate"], found["time_unit"]) == (pytest.approx(0.5), "hours")


def test_datetimes_that_include_midnight(facts, workbook):
    times = [datetime.datetime(2024, 3, 1) + datetime.timedelta(hours=h) for h in HOURS]
    rows = [
        ["t", "y"],
        *([(t, "yyyy-mm-dd hh:mm"), y] for t, y in zip(times, READINGS, strict=True)),
    ]
    for content in workbook(rows), curve([str(t).removesuffix(" 00:00:00") for t in times]):
        found = facts("fit growth in --time t --target y", content)
        assert (found["fitted"]["rate"], found["time_unit"]) == (pytest.approx(12), "days")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([f"30/06/{year}" for year in range(55, 95, 2)], "line 2.*'30/06/55'.*which century"),
        ([f"{h}:30" for h in range(20)], "line 2.*hours or minutes"),
        ([f"{h % 24}:00:00" for h in range(20, 40)], "line 6.*'0:00:00'.*pass midnight"),
        ([f"{(8 + 3 * at) % 24}:{at:02}:00" for at in range(20)], "line 8.*pass midnight"),
        ([*(f"{h}h" for h in range(19)), "end"], "line 21.*'end'.*not an elapsed time"),
    ],
)
def test_doubtful_times(run, times, message):
    with pytest.raises(ValueError, match=message):
        run("fit growth in --time t --target y", curve(times))


def test_two_digit_years_may_pass_2000(run):
    times = [f"30/06/{year % 100:02}" for year in range(1990, 2010)]
    assert "midpoint  1997-" in run("fit growth in --time t --target y", curve(times))


def test_a_curve_is_not_applied_to_times_in_another_unit(run):
    run("fit growth in --time t --target y --save m", curve(HOURS * 60))
    with pytest.raises(ValueError, match="were plain numbers, but these are hours"):
        run("predict m in", curve([f"{h}h" for h in HOURS]))
