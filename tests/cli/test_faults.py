"""Files and reports on which the command line could mislead without failing."""

import json
import re

import numpy as np
import pytest


@pytest.mark.parametrize("last", ["Total,13,60", "Average,4.333,20"])
def test_a_row_of_totals_is_not_data(run, last):
    content = f"town,a,b\nAyr,1,10\nEly,4,30\nRye,8,20\n{last}\n"
    with pytest.raises(ValueError, match=r"line 5.*sums up the others.*--skip-line 5"):
        run("fit gaussian in", content)
    assert json.loads(run("fit gaussian in --skip-line 5 --json", content))["rows"] == 3


def test_a_row_that_is_only_called_total_is_data(run):
    assert "Rows: 3\n" in run("fit gaussian in", "firm,a\nShell,1\nEsso,4\nTotal,8\n")


def test_the_outlier_report_draws_one_ellipse(run, tmp_path):
    rows = np.random.default_rng(0).standard_normal((40, 2))
    run("fit outliers in --report r.html", "a,b\n" + "".join(f"{a},{b}\n" for a, b in rows))
    pictures = re.findall(r'<img alt="(\w+)', (tmp_path / "r.html").read_text())
    assert pictures == ["plot", "plot_distances", "plot_qq"]
