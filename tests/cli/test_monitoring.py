"""The column to blame for a flagged row, and tables with gaps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import quadrica as q
from numpy.testing import assert_allclose
from pyarrow import parquet
from quadrica.plugins import TASKS

from tests.support.datasets import make
from tests.support.gaps import knocked_out

REFERENCE = pd.DataFrame(make("normal", 120, 3), columns=list("abc"))
MODELLING = ["gaussian", "outliers"]


def with_faults():
    frame = REFERENCE.copy()
    frame.loc[5, "b"] = 12
    frame.loc[9, "c"] = -12
    return frame


def as_folder(frame):
    Path("rows").mkdir()
    for start in range(0, len(frame), 40):
        frame[start : start + 40].to_parquet(f"rows/{start:03}.parquet", index=False)


def blamed(frame):
    assert frame.blame.notna().equals(frame.outlier)
    return frame.blame[[5, 9]].tolist()


@pytest.mark.parametrize("name", ["hotelling-chart", "outliers"])
def test_each_flagged_row_names_a_column(run, name):
    run(f"fit {name} in --save m", REFERENCE.to_csv(index=False))
    run("predict m in --output out.csv", with_faults().to_csv(index=False))
    assert blamed(pd.read_csv("out.csv")) == ["b", "c"]
    run(f"fit {name} in --output out.csv")
    assert blamed(pd.read_csv("out.csv")) == ["b", "c"]


@pytest.mark.parametrize("name", ["hotelling-chart", "outliers"])
def test_a_part_of_a_folder_without_flags_has_the_same_columns(run, name):
    as_folder(with_faults())
    run(f"fit {name} rows --output out --save m")
    run("predict m rows --output new")
    for folder in "out", "new":
        assert blamed(pd.read_parquet(folder)) == ["b", "c"]
        assert len({str(parquet.read_schema(part)) for part in Path(folder).iterdir()}) == 1


def test_any_method_with_explain_gives_the_blame():
    class Fence:
        def predict(self, X):
            return np.where(abs(X).max(axis=1) > 10, -1, 1)

        def explain(self, X, rows):
            return q.base.Table.of_matrix(X[rows], np.flatnonzero(rows), list("abc"))

    found = TASKS["outliers"].apply(Fence(), with_faults().to_numpy())
    assert blamed(pd.DataFrame(found)) == ["b", "c"]


@pytest.mark.parametrize("name", MODELLING)
@pytest.mark.parametrize("source", ["in", "rows"])
def test_scattered_gaps_are_modelled(run, name, source):
    frame = pd.DataFrame(knocked_out(with_faults().to_numpy(), 0.15), columns=list("abc"))
    frame.loc[50] = np.nan
    frame.to_parquet("in")
    as_folder(frame)
    suffix = ".parquet" * (source == "in")
    printed = run(f"fit {name} {source} --missing model --save m --output a{suffix} --report r")
    run(f"predict m {source} --missing model --output b{suffix}")
    kept = frame.dropna(how="all")
    assert f"Rows: {len(kept)} of 120" in printed
    assert ("<img" in Path("r").read_text()) == (source == "in")
    assert "<p>No plot" not in Path("r").read_text()
    squares = q.create(name, missing="model").fit(kept).mahalanobis(kept)
    expected = pd.Series(np.sqrt(squares), kept.index).reindex(frame.index)
    for output in "ab":
        assert_allclose(pd.read_parquet(output + suffix).distance, expected, 1e-6)


@pytest.mark.parametrize("name", MODELLING)
def test_the_penguins_with_their_gaps(run, name, reference_file):
    file = reference_file("penguins.csv")
    run(f"fit {name} {file} --missing model --group species --save m --output a.csv --report r")
    run(f"predict m {file} --missing model --output b.csv")
    fitted = pd.read_csv("a.csv")
    # Two birds have only their year.
    assert fitted.distance.notna().all()
    assert_allclose(pd.read_csv("b.csv").distance, fitted.distance)
