"""A folder of Parquet files is the table that pandas reads, and is treated as one file is."""

import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import quadrica as q
from numpy.testing import assert_allclose
from pyarrow import parquet
from sklearn.base import BaseEstimator


def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 2)), columns=["u", "v"])
    return frame.assign(kind=list("ab") * 75, site=rng.choice(list("nsw"), 150))


def folder(frame, name="rows", **options):
    Path(name).mkdir(parents=True)
    for at in range(3):
        frame[50 * at : 50 * at + 50].to_parquet(f"{name}/{at}.parquet", **options)


@pytest.mark.parametrize("litter", ["_temporary", ".ipynb_checkpoints"])
def test_hidden_folders_are_not_rows(facts, litter):
    folder(table())
    folder(table(), f"rows/{litter}")
    Path("rows/notes.txt").write_text("Collected in May")
    assert facts("fit gaussian rows")["rows"] == 150


def test_stale_metadata_is_not_believed(facts):
    folder(table())
    first = parquet.read_metadata("rows/0.parquet")
    first.set_file_path("0.parquet")
    first.write_metadata_file("rows/_metadata")
    assert facts("fit gaussian rows")["rows"] == len(pd.read_parquet("rows")) == 150


def test_every_column_is_read_and_written(facts):
    frame = table().assign(price=[decimal.Decimal(at * at % 17) / 4 for at in range(150)])
    folder(frame)
    frame[100:].assign(late=frame.u[100:] ** 2).to_parquet("rows/2.parquet")
    found = facts("fit gaussian rows --output out")
    assert (found["features"], found["missing"]) == (["u", "v", "price", "late"], {"late": 100})
    out = pd.read_parquet("out")
    assert out.price.tolist() == frame.price.tolist()
    assert out.distance.isna().tolist() == [True] * 100 + [False] * 50


def test_stored_indexes_and_counters_are_not_features(facts):
    folder(table().assign(n=np.arange(150)).set_index(np.arange(150) ** 2))
    assert facts("fit lda rows --target kind")["features"] == ["u", "v"]


def test_folders_named_for_a_column(facts):
    table().replace({"a": "01", "b": "1"}).to_parquet("rows", partition_cols=["kind"])
    assert facts("fit lda rows --target kind")["fitted"]["class_count"] == [75, 75]


@pytest.mark.parametrize("name", ["lda", "outliers"])
def test_a_folder_gives_what_one_file_does(run, name):
    frame = table().sort_values("site", ignore_index=True).assign(dose=[1, 1, 2, 4, 2] * 30)
    frame.loc[[3, 77], "u"] = np.nan
    folder(frame)
    frame.to_parquet("in")
    options = "--target kind --group site " + (
        "--categorical dose" if name == "lda" else "--exclude dose"
    )
    run(f"fit {name} rows {options} --output out --save m")
    run(f"fit {name} in {options} --output out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out"), pd.read_parquet("out.parquet"))
    run("predict m rows --output new")
    run("predict m in --output new.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("new"), pd.read_parquet("new.parquet"))


def test_a_problem_is_named_with_its_file(run):
    frame = table()
    frame.loc[57, "v"] = np.inf
    folder(frame)
    with pytest.raises(ValueError, match=r"1\.parquet, row 8, column 'v' holds 'inf'"):
        run("fit gaussian rows")
    parquet.write_table(pa.table({"u": ["one"]}), "rows/3.parquet")
    with pytest.raises(ValueError, match=r"3\.parquet has other types .* \['u'\]"):
        run("fit gaussian rows")
    Path("rows/3.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match=r"3\.parquet is .* damaged"):
        run("fit gaussian rows")


class Centre(BaseEstimator):
    """Fits a Dask data frame, and otherwise knows nothing of Dask."""

    def fit(self, X):
        self.centre_ = X.mean().compute().to_numpy()
        self.labels_ = (X["u"] > 0).compute().to_numpy().astype(int)
        return self

    def mahalanobis(self, X):
        return np.square(np.asarray(X) - self.centre_).sum(axis=1)


@pytest.mark.parametrize("task", ["covariance", "cluster"])
def test_a_distributed_plugin_writes_a_folder(run, monkeypatch, task):
    method = q.Method("centre", task, Centre, "The mean", distributed=True)
    monkeypatch.setattr("quadrica.plugins._registry._load", lambda **_: ({"centre": method}, ()))
    folder(frame := table())
    run("fit centre rows --output out")
    X = frame[["u", "v"]]
    expected = np.linalg.norm(X - X.mean(), axis=1) if task == "covariance" else X.u > 0
    assert_allclose(pd.read_parquet("out").iloc[:, -1], expected)
