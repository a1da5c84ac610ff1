"""Least squares, the perceptron and nearest prototypes."""

import numpy as np
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import NearestCentroid

from tests.support.datasets import make, make_classes

SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]
TEXTBOOK = np.array([[11, 8], [10, 10], [6, 3], [6, 5], [2, 8], [1, 2]]), [1, 1, 1, 0, 0, 0]


def test_four_prototypes():
    model = q.NearestPrototype([[4, 16], [12, 6], [12, 18], [2, 4]]).fit()
    assert_array_equal(
        model.decision_function([[2, 9], [2, 11]]), [[16, -12, -48, 30], [48, 0, -12, 38]]
    )
    assert model.predict([[2, 9], [2, 11]]).tolist() == [3, 0]
    coef, intercept = model.boundary(0, 1)
    assert [intercept, *coef] == [-46, -8, 10]


def test_the_boundary_of_two_means():
    model = q.NearestPrototype().fit([[4, 2], [6, 2], [2, 3], [2, 5]], [1, 1, 0, 0])
    assert_allclose(2 * np.append(model.coef_, model.intercept_), [6, -4, -9])
    assert_allclose(model.decision_function([[1, 1]]), -3.5)


def test_several_prototypes_a_class_solve_xor():
    model = q.NearestPrototype({"same": [[0, 0], [1, 1]], "differ": [[0, 1], [1, 0]]}).fit()
    assert model.predict(SQUARE).tolist() == ["same", "differ", "differ", "same"]
    assert_allclose(model.decision_function(SQUARE), [0.5, -0.5, -0.5, 0.5])


def test_class_means_agree_with_scikit_learn():
    X, y = make_classes(5000, 9, 6)
    assert_array_equal(
        q.NearestPrototype().fit(X, y).predict(X), NearestCentroid().fit(X, y).predict(X)
    )


@pytest.mark.parametrize(("solver", "close"), [("exact", 1e-6), ("batch", 1e-6), ("online", 2e-2)])
def test_least_squares_in_the_textbook(solver, close):
    X = [[0, 5], [1, 1], [5, 0], [6, 2], [2, 6], [2, 2]]
    model = q.LeastSquaresClassifier(solver).fit(X, [1, 1, 1, 2, 2, 2])
    assert_allclose(model.indicator_weights_[0], [1.280488, -0.146341, -0.146341], atol=close)
    assert_allclose(-model.intercept_ / model.coef_[0], 16 / 3, atol=10 * close)
    X, y = np.array([[1.2], [0.2], [-0.2], [-0.5], [-1], [-1.5]]), np.repeat([1, -1], 3)
    model.fit(X, y, coef_init=[5], intercept_init=11)
    assert_allclose(np.append(model.intercept_, model.coef_), [0.28125, 0.9375], atol=close)
    if solver != "exact":
        losses = [
            np.square(g - y).sum() / 2 for g in (11 + 5 * X[:, 0], model.decision_function(X))
        ]
        assert_allclose(model.loss_history_[[0, -1]], losses)


@pytest.mark.parametrize("solver", ["exact", "batch", "online"])
@pytest.mark.parametrize(("m", "n", "classes"), [(500, 6, 2), (500, 6, 4), (20, 50, 2)])
def test_ridge_agrees_with_scikit_learn(solver, m, n, classes):
    (X, y), weights = make_classes(m, n, classes), np.random.default_rng(0).uniform(0.5, 2, m)
    ours = q.LeastSquaresClassifier(solver, alpha=30).fit(X, y, weights)
    theirs = RidgeClassifier(30).fit(X, y, weights)
    close = 0.03 if solver == "online" else 1e-6
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=close)


@pytest.mark.filterwarnings("ignore::quadrica.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["correlated", "heavy tails", "skewed"])
def test_the_default_step_cannot_diverge(kind):
    X, y = make_classes(400, 8, 2, kind=kind)
    batch = q.LeastSquaresClassifier("batch").fit(X * 1e6, y).loss_history_
    assert (np.diff(batch) <= 1e-12).all()
    online = q.LeastSquaresClassifier("online", shuffle=False).fit(X * 1e6, y).loss_history_
    assert online[-1] < online[0]


def test_a_masked_class_is_named():
    X = np.array([-5, -4, -3, -1, 0, 1, 3, 4, 5])[:, None]
    with pytest.warns(q.MaskingWarning, match="never predicted for any training row: middle"):
        q.LeastSquaresClassifier().fit(X, np.repeat(["low", "middle", "high"], 3))


def test_the_perceptron_in_the_textbook():
    model = q.Perceptron(standardize=False, trace=True).fit(*TEXTBOOK, [13, -15], -54)
    assert model.trace_["value"].tolist() == [-31, 117, 70, 56, -114, -60, 48, 6, 18, -6]
    assert np.flatnonzero(model.trace_["updated"]).tolist() == [0, 3]
    assert [*model.intercept_, *model.coef_[0]] == [-54, 18, -12]
    assert (model.converged_, model.separable_) == (True, True)


def test_the_correction_rules_step_by_the_distance():
    def after_first_row(**options):
        model = q.Perceptron(standardize=False, trace=True, **options).fit(
            *TEXTBOOK, [13, -15], -54
        )
        return model.trace_["intercept"][0, 0] + model.trace_["coef"][0, 0] @ [11, 8]

    assert after_first_row(correction="fractional", fraction=1.5) == pytest.approx(31 / 2)
    # 186 is the row's squared length, and 17 steps are the fewest that pass 31.
    assert after_first_row(correction="absolute", learning_rate=0.01) == pytest.approx(
        -31 + 1.86 * 17
    )


@pytest.mark.parametrize("correction", ["fixed", "absolute", "fractional"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_separable_data_are_separated(correction, shuffle):
    many = make("normal", 400, 5) + 12 * np.eye(5)[np.arange(400) % 4], np.arange(400) % 4
    for X, y in (SQUARE, [1, 1, 1, 0]), ([[100], [101], [102], [103]], [0, 0, 1, 1]), many:
        model = q.Perceptron(shuffle=shuffle, correction=correction).fit(X, y)
        assert (model.score(X, y), model.converged_, model.separable_) == (1, True, True)


def test_many_classes_match_a_naive_loop():
    X, y = make_classes(300, 5, 4)
    weights, model = np.zeros((4, 6)), q.Perceptron(0.5, standardize=False)
    for _ in range(3):
        model.partial_fit(X, y)
        for z, label in zip(np.column_stack([X, np.ones(300)]), y, strict=True):
            values = weights @ z
            rival = np.where(np.arange(4) == label, -np.inf, values).argmax()
            if values[label] <= values[rival]:
                weights[[label, rival]] += np.outer([0.5, -0.5], z)
    assert_allclose(np.column_stack([model.coef_, model.intercept_]), weights, atol=1e-12)


def test_xor_is_not_separable():
    with pytest.warns(q.ConvergenceWarning, match="not separable"):
        model = q.Perceptron().fit(SQUARE, [0, 1, 1, 0])
    assert (model.converged_, model.separable_, model.score(SQUARE, [0, 1, 1, 0])) == (
        False,
        False,
        0.75,
    )


@pytest.mark.parametrize(("m", "classes"), [(200, 2), (20_000, 3)])
def test_the_best_weights_are_kept(m, classes):
    X, y = make_classes(m, 4, classes)
    with pytest.warns(q.ConvergenceWarning, match="not separable"):
        model = q.Perceptron(trace=True).fit(X, y)
    assert model.n_errors_ == np.sum(model.predict(X) != y)
    for end in range(m - 1, len(model.trace_["row"]), m):
        values = X @ model.trace_["coef"][end].T + model.trace_["intercept"][end]
        assert model.n_errors_ <= np.sum(
            (values[:, 0] > 0 if classes == 2 else values.argmax(axis=1)) != y
        )


@pytest.mark.parametrize(("n", "verdict"), [(3, True), (500, None)])
def test_an_early_stop_says_what_is_known(n, verdict):
    X = make("normal", 5000, n)
    with pytest.warns(q.ConvergenceWarning):
        assert q.Perceptron(max_iter=1).fit(X, X.sum(axis=1) > 0).separable_ is verdict


@pytest.mark.filterwarnings("ignore::quadrica.ConvergenceWarning")
def test_a_lead_made_of_rounding_is_not_convergence():
    rng = np.random.default_rng(0)
    for _ in range(200):
        X, y = rng.standard_normal((8, 12)), np.arange(8) % 3
        # This rule puts each wrong row exactly on the boundary.
        model = q.Perceptron(correction="fractional", fraction=1, max_iter=200).fit(X, y)
        assert np.count_nonzero(model.predict(X) != y) <= model.n_errors_


def test_one_far_prototype_does_not_hide_the_others():
    model = q.NearestPrototype([[0], [1], [3], [1e300]]).fit()
    assert_array_equal(model.predict([[0.4], [0.5], [0.6], [2.1], [9e299]]), [0, 0, 1, 2, 3])


@pytest.mark.parametrize("simd", ["avx2", "baseline"])
def test_padding_adds_no_weight_vector(python, monkeypatch, simd):
    monkeypatch.setenv("QUADRICA_SIMD", simd)
    script = """
        import numpy as np, quadrica
        for k in 2, 3:
            print(len(quadrica.Perceptron().fit(np.eye(3)[:k], np.arange(k)).coef_), end="")
    """
    assert python(script) == "13"
