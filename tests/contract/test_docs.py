"""The manual's examples run, and print what the text block right after each one shows."""

import doctest
import os
import re
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PAGES = {
    page.name: BLOCK.findall(page.read_text("utf-8"))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(page, language):
    return [(code, shown) for kind, code, shown in PAGES[page] if kind == language]


def assert_shows(printed, shown):
    """Spacing is free, and ``...`` stands for anything."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), printed


def shell(script, **variables):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    environment = os.environ | variables | {"PATH": path}
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
@pytest.mark.usefixtures("ax")
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code, shown in PAGES[page]:
        if language == "python":
            exec(compile(code, page, "exec"), names)
            assert_shows(capsys.readouterr().out, shown)
        # Other pages' shell blocks build, install or time things.
        elif language == "sh" and page == "command-line.md":
            assert_shows(shell(code), shown)


def test_the_plugin_tutorial_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("command-line.md", "python")[0][0], {})
    [(settings, _)], [(commands, shown)] = blocks("plugins.md", "toml"), blocks("plugins.md", "sh")
    [(name, module)] = tomllib.loads(settings)["project"]["entry-points"]["quadrica"].items()
    # What installing the package would leave behind.
    Path(f"{module}.py").write_text(blocks("plugins.md", "python")[1][0])
    (record := Path(f"{module}-1.dist-info")).mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[quadrica]\n{name} = {module}\n")
    assert_shows(shell(commands, PYTHONPATH=str(tmp_path)), shown)


def test_the_rust_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    [(code, shown)] = blocks("rust.md", "rust")
    assert Path("rust/quadrica/examples/census.rs").read_text("utf-8").endswith(code)
    assert_shows(shell("cargo run --quiet --locked --example census"), shown)
