"""The ``quadrica`` command. It knows methods only through the registry.

This module declares the commands. What they do is imported when one runs, so that help is quick.
"""

import gc
import io
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .. import __version__
from ._deferring import defer_imports
from ._layout import Layout

app = typer.Typer(
    help="Classical multivariate analysis: fit, predict and compare methods on a table.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

File = Annotated[str, Argument(help="A CSV, TSV, Parquet or xlsx file, or - for standard input.")]
Files = Annotated[
    str,
    Argument(
        help="A CSV, TSV, Parquet or xlsx file, a folder of Parquet files, or - for standard input."
    ),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Dask cluster for a folder. By default, local threads."),
]
Target = Annotated[str | None, Option(help="The column of classes, or of a curve's readings.")]
Time = Annotated[str | None, Option(help="For a curve, the column of times or dates.")]
Columns = Annotated[str | None, Option(help="The columns to use, as a,b. By default all numbers.")]
Output = Annotated[Path | None, Option(help="Write the rows with their results, by the suffix.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Delimiter = Annotated[str | None, Option(help="The character between cells, or 'tab'.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, '.' or ','.")]
Header = Annotated[int | None, Option(min=0, help="The line of the column names, or 0 for none.")]
Skip = Annotated[list[int] | None, Option(help="A line to leave out, such as units. Repeatable.")]
Dates = Annotated[str | None, Option(help="How dates are written, such as %d/%m/%Y.")]
Encoding = Annotated[str, Option(help="The text encoding, such as cp1252 or utf-16.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else listed.split(",")


def _layout(options: dict[str, Any]) -> Layout:
    return Layout(**{name: options[name] for name in Layout._fields})


def _version(wanted: bool) -> None:
    if wanted:
        print(f"quadrica {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def methods(name: Annotated[str | None, Argument()] = None) -> None:
    """List the methods and any broken plugins, or show one method's options."""
    from ._listing import describe

    print(describe(name))


@app.command()
def check(name: str) -> None:
    """Test that a plugin's method works with this front end."""
    from .._checks import check_method

    if problems := check_method(name):
        raise ValueError("\n".join(problems))
    print(f"{name} passes every check.")


@app.command()
def fit(
    method: str,
    file: Files,
    target: Target = None,
    time: Time = None,
    group: Annotated[
        str | None, Option(help="Fit one curve for each value of this column.")
    ] = None,
    columns: Columns = None,
    settings: Annotated[list[str] | None, Option("--set", help="An option, as name=value.")] = None,
    save: Annotated[Path | None, Option(help="Save the model.")] = None,
    output: Output = None,
    report: Annotated[Path | None, Option(help="Write an HTML report.")] = None,
    json: Json = False,
    scheduler: Scheduler = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    header_line: Header = None,
    skip_line: Skip = None,
    date_format: Dates = None,
    encoding: Encoding = "utf-8-sig",
    sheet: Sheet = None,
) -> None:
    """Fit a method to a table, and print a summary."""
    layout = _layout(locals())
    from ._commands import Outputs, Source, run_fit
    from ._inputs import Roles

    roles = Roles(target, time, group, _names(columns))
    outputs = Outputs(save, output, report, json)
    run_fit(method, Source(file, layout, scheduler), roles, settings or [], outputs)


@app.command()
def predict(
    model: Path,
    file: Files,
    columns: Columns = None,
    output: Output = None,
    scheduler: Scheduler = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    header_line: Header = None,
    skip_line: Skip = None,
    date_format: Dates = None,
    encoding: Encoding = "utf-8-sig",
    sheet: Sheet = None,
) -> None:
    """Apply a saved model to a table, matching columns by name. Prints CSV, or writes --output."""
    layout = _layout(locals())
    from ._commands import Source, run_predict

    run_predict(model, Source(file, layout, scheduler), _names(columns), output)


@app.command()
def compare(
    file: File,
    target: Annotated[str, Option(help="The column of classes.")],
    columns: Columns = None,
    methods: Annotated[str | None, Option(help="Classifiers, as a,b. By default all.")] = None,
    folds: Annotated[int, Option(min=2)] = 10,
    json: Json = False,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    header_line: Header = None,
    skip_line: Skip = None,
    date_format: Dates = None,
    encoding: Encoding = "utf-8-sig",
    sheet: Sheet = None,
) -> None:
    """Cross-validate classifiers on the same folds."""
    layout = _layout(locals())
    from ._compare import run_compare
    from ._inputs import Roles

    roles = Roles(target, None, None, _names(columns))
    run_compare(file, layout, roles, _names(methods), folds, json)


def main() -> None:
    """Exits with 0, with 1 for a problem in the data or options, or with 2 for wrong usage."""
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Rows and names are written as they are read, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    # Imports make many objects that live to the end, and sweeping them is wasted time.
    gc.set_threshold(200_000)
    defer_imports()
    try:
        app(prog_name="quadrica")
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        sys.exit(f"error: {error}")
    finally:
        gc.freeze()
