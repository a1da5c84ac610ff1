"""A class whose weights are all 0 stays in ``classes_``, and is never predicted."""

import dask.array as da
import numpy as np
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier

X, Y = load_iris(return_X_y=True)
FAR_AND_NEAR = np.vstack([X, 1e6 * np.random.default_rng(0).normal(size=(200, 4))])
DISTRIBUTED = [
    q.LinearDiscriminant(),
    q.QuadraticDiscriminant(),
    q.FisherDiscriminant(),
    q.LeastSquaresClassifier(),
    q.LeastSquaresClassifier("batch"),
    q.NearestPrototype(),
    q.EllipsoidClassifier(0.5),
    q.EllipsoidClassifier(rule="mahalanobis"),
]
MODELS = [
    *DISTRIBUTED,
    q.LeastSquaresClassifier("online", tol=1e-3),
    q.QuadraticDiscriminant(covariance_estimator=q.GaussianCovariance()),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("weightless", [0, 1, 2])
def test_it_is_kept_and_the_others_are_as_without_it(model, weightless):
    kept = weightless != Y
    weighted = clone(model).fit(X, Y, kept)
    without = clone(model).fit(X[kept], Y[kept])
    assert weighted.classes_.tolist() == [0, 1, 2]
    assert weightless not in weighted.predict(FAR_AND_NEAR)
    assert_array_equal(weighted.predict(X[kept]), without.predict(X[kept]))
    assert_array_equal(weighted.decision_function(X).argmax(axis=1), weighted.predict(X))
    if hasattr(model, "predict_proba"):
        expected = np.insert(without.predict_proba(X), weightless, 0, axis=1)
        assert_allclose(weighted.predict_proba(X), expected, atol=1e-6)
        assert not weighted.predict_proba(FAR_AND_NEAR)[:, weightless].any()
    if hasattr(model, "transform"):
        assert_allclose(weighted.transform(X), without.transform(X), atol=1e-10)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("remaining", [0, 1])
def test_one_class_may_be_left(model, remaining):
    fitted = clone(model).fit(X[:100], Y[:100], Y[:100] == remaining)
    assert fitted.classes_.tolist() == [0, 1]
    assert_array_equal(fitted.predict(FAR_AND_NEAR), remaining)
    assert_array_equal(fitted.decision_function(X) > 0, remaining == 1)
    assert "never predicted" in fitted.summary()


@pytest.mark.parametrize("model", DISTRIBUTED, ids=repr)
def test_on_dask(model):
    rows = da.from_array(X, (40, 4))
    here = clone(model).fit(X, Y, Y != 0)
    there = clone(model).fit(rows, Y, Y != 0)
    assert there.classes_.tolist() == [0, 1, 2]
    assert_array_equal(there.predict(rows), here.predict(X))
    with pytest.raises(ValueError, match="sample_weight is zero"):
        clone(model).fit(rows, Y, np.zeros(len(Y)))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_it_is_saved_summarised_and_drawn(model, tmp_path, ax):
    fitted = clone(model).fit(X, Y, Y != 1)
    q.save(fitted, tmp_path / "model")
    loaded = q.load(tmp_path / "model")
    assert_array_equal(loaded.decision_function(X), fitted.decision_function(X))
    assert "never predicted: 1." in loaded.summary()
    assert 1 not in loaded.plot(X, Y, ax=ax).images[0].get_array()
    if hasattr(model, "plot_canonical"):
        assert loaded.plot_canonical(X, Y, ax=ax).get_xlabel() == "LD1 (100.0%)"


def test_settings_by_class_need_not_name_it():
    prototypes = {0: X[0], 2: X[100]}
    for model in (
        q.EllipsoidClassifier({0: 0.5, 2: 0.9}),
        q.NearestPrototype(prototypes),
        q.NearestPrototype(prototypes | {1: X[50]}),
    ):
        model.fit(X, Y, Y != 1)
        assert model.classes_.tolist() == [0, 1, 2]
        assert set(model.predict(X)) == {0, 2}


@pytest.mark.parametrize("model", DISTRIBUTED, ids=repr)
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration(model, method):
    calibrated = CalibratedClassifierCV(model, method=method).fit(X, Y, sample_weight=1.0 * (Y > 0))
    assert 0 not in calibrated.predict(X[50:])
    # Calibrating each class against the wrong column would score 0.5.
    assert calibrated.score(X[50:], Y[50:]) > 0.75


@pytest.mark.filterwarnings("ignore::quadrica.MaskingWarning")
@pytest.mark.parametrize("model", DISTRIBUTED, ids=repr)
def test_bagging_with_a_rare_class(model):
    # Fisher's discriminant takes two classes: here, one common and one rare.
    rows = slice(50 * isinstance(model, q.FisherDiscriminant), 102)
    bagged = BaggingClassifier(model, 30, random_state=0).fit(X[rows], Y[rows])
    assert any(member.class_count_[-1] == 0 for member in bagged.estimators_)
    probabilities = bagged.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    drawn = np.mean([member.class_count_[-1] > 0 for member in bagged.estimators_])
    assert probabilities[:, -1].max() <= drawn + 1e-12
