"""The binding renames what the crate's errors speak of. Each new name must reach the user."""

import numpy as np
import pytest
import quadrica as q
from quadrica import _core

X = np.random.default_rng(0).normal(size=(20, 2))
T = np.arange(20.0)

REFUSALS = {
    "n_starts must be from 1 to": lambda: q.RobustMCD(n_starts=10**9).fit(X),
    # The estimator checks this count first, so only a direct call reaches the crate's check.
    "n_clusters must be from 1 to": lambda: _core.cut(np.array([[0.0, 1, 1, 2]]), 3, None),
    "values of y, one for each t,": lambda: q.fit_growth(T, T[1:]),
    "values in sample_weight, one for each t,": lambda: q.fit_growth(T, T, sample_weight=T[1:]),
    "values in sample_weight, one a row": lambda: q.create("cmve").fit(X, sample_weight=T[1:]),
    "the least positive sample_weight over": lambda: q.create("ward").fit(
        X, sample_weight=[1e-200, *T[1:]]
    ),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_message_names_the_python_argument(words):
    with pytest.raises(ValueError, match=words):
        REFUSALS[words]()
