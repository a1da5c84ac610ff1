"""Bad input names its cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import quadrica as q
import scipy.sparse

from tests.support.datasets import make

X = np.round(100 * make("normal", 1500, 7))
NAMES = list("abcdefg")


def spoilt(value, row=1234, column=5):
    cells = X.astype(object if isinstance(value, str) else float)
    cells[row, column] = value
    return cells


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (spoilt(np.nan), "X holds NaN at row 1234, column 5"),
        (spoilt(np.nan, 0, 0), "X holds NaN at row 0, column 0"),
        (spoilt(-np.inf), "X holds -inf at row 1234, column 5"),
        (spoilt(1e308), "X holds 1e308 at row 1234, column 5"),
        (spoilt("n/a"), "X holds 'n/a' at row 1234, column 5"),
        (spoilt("12"), "'12' at row 1234, column 5, which is text"),
        ([[1, 2], [3, "four"]], "'four' at row 1, column 1"),
        ([[1, 2], [3, None], [4, 4]], "NaN at row 1, column 1"),
        (np.ma.masked_equal(spoilt(1e9), 1e9), "NaN at row 1234, column 5"),
        (pd.DataFrame(spoilt(np.nan), columns=NAMES), r"row 1234, column 5 \('f'\)"),
        (pd.DataFrame({"a": pd.array([1, None], "Int64")}), r"row 1, column 0 \('a'\)"),
        (pd.DataFrame({"a": pd.array([1, None], "Float64"), "b": 1.0}), "NaN at row 1, column 0"),
        (pd.DataFrame({"a": [1, 2], "town": ["Ayr", "Ely"]}), "'town' of X holds 'Ayr' at row 0"),
        (pl.DataFrame({"a": [1.0, None]}), r"row 1, column 0 \('a'\)"),
        (pl.DataFrame({"a": [1.0], "day": [1]}).cast({"day": pl.Date}), "'day' of X has the type"),
        ([[1, 2], [3, 4], [5]], "row 2 has 1 values, but row 0 has 2"),
        ([], "X has no rows"),
        (np.empty((0, 3)), "X has no rows"),
        (np.empty((3, 0)), "0 feature"),
        ([1, 2, 3], "must be 2-D"),
        (X + 1j, "Complex"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(ValueError, match=message):
        q.minimum_volume_ellipsoid(data)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"beta": 1.5}, ValueError, "beta must be between 0 and 1, got 1.5"),
        ({"beta": np.nan}, ValueError, "beta must be between 0 and 1, got NaN"),
        ({"beta": "0.5"}, TypeError, "beta must be a number"),
        ({"beta": 10**400}, ValueError, "beta is too large"),
        ({"tol": 0}, ValueError, "tol must be positive"),
        ({"max_iter": 0}, ValueError, "max_iter must be 1 or more"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"sample_weight": [1, -2, 1]}, ValueError, "sample_weight holds -2 at row 1"),
        ({"sample_weight": [1, 1, np.inf]}, ValueError, "sample_weight holds inf at row 2"),
        ({"sample_weight": [0, 0, 0]}, ValueError, "zero for every row"),
        ({"sample_weight": [1, 1]}, ValueError, "expected 3 values in sample_weight"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        q.minimum_volume_ellipsoid(X[:3], **options)


def test_other_refusals():
    with pytest.raises(TypeError, match="sparse"):
        q.minimum_volume_ellipsoid(scipy.sparse.csr_array(X))
    with pytest.raises(ValueError, match="penalty must be finite and positive"):
        q.penalized_ellipsoid(X, 0)
    with pytest.raises(ValueError, match="NaN at row 1234"):
        q.minimum_volume_ellipsoid(spoilt(np.nan), sample_weight=np.arange(len(X)) != 1234)
    with pytest.raises(ValueError, match="not symmetric"):
        q.Ellipsoid([0, 0], [[1, 0.5], [0, 1]])
    with pytest.raises(ValueError, match="not positive semi-definite"):
        q.Ellipsoid([0, 0], [[1, 2], [2, 1]])


def test_columns_are_checked_at_predict_time():
    frame = pd.DataFrame(X, columns=NAMES)
    model = q.ConditionalMVE().fit(frame)
    for score in model.mahalanobis, model.ellipsoid_.contains:
        with pytest.raises(ValueError, match="same order"):
            score(frame[NAMES[::-1]])
        with pytest.raises(ValueError, match=r"(?s)unseen.*- z\n.*missing.*- a\n"):
            score(frame.rename(columns={"a": "z"}))
        with pytest.raises(ValueError, match=r"X has 6 features, but .* is expecting 7"):
            score(X[:, :6])
        with pytest.raises(ValueError, match="inf at row 1234, column 5"):
            score(spoilt(np.inf))
        assert score(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    "labels",
    [
        [3, -1],
        [True, False],
        [2.0, 1.0],
        ["b", "a"],
        pd.Series(["b", "a"], dtype="category"),
        pd.Series(["b", "a"]),
        pl.Series(["b", "a"], dtype=pl.Categorical),
    ],
)
def test_labels_of_any_kind(labels):
    codes = (X[:, 0] > 0).astype(int)
    y = [labels[code] for code in codes] if isinstance(labels, list) else labels[codes]
    model = q.EllipsoidClassifier().fit(X, y)
    assert model.classes_.tolist() == sorted(labels)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, 1, 1], "one class"),
        ([0, 1, 0], "one label for each of 4 rows"),
        ([0, 1, np.nan, 1], "nan at row 2: a missing label"),
        (["a", "b", np.nan, "a"], "nan at row 2: a missing label"),
        (["a", None, "b", "a"], "None at row 1: a missing label"),
        (pd.Series(["a", "b", "a", None], dtype="string"), "at row 3: a missing label"),
        ([0, 1, 0.5, 1], "0.5 at row 2: a continuous value"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        q.EllipsoidClassifier().fit(X[:4], y)
