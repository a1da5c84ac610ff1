"""The width benchmark's classifiers, beside scikit-learn's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import quadrica
from sklearn import linear_model
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.neighbors import NearestCentroid

from .width_cases import Case
from .width_contest import Contest, Method, Operation, gram, mostly_equal

TALL, SHORT = ((60, 3), (40_000, 13)), ((60, 3), (2_000, 6))
Peers = dict[str, Any]
_LDA = {f"scikit-learn {solver}": LDA(solver=solver) for solver in ("eigen", "lsqr")}
_QDA = {"scikit-learn QDA eigen": QDA(solver="eigen")}
_RIDGE = {"RidgeClassifier": linear_model.RidgeClassifier(1e-9, solver="cholesky")}
_PERCEPTRON = {"scikit-learn": linear_model.Perceptron(max_iter=5, tol=None, shuffle=False)}


def _predicts_alike(case: Case, ours: Any, theirs: Any) -> bool:
    return mostly_equal(ours.predict(case.X), theirs.predict(case.X))


def _as_accurate(case: Case, ours: Any, theirs: Any, slack: float = 0.02) -> bool:
    """For iterations that stop at different points on the way to one answer, or to none."""
    return ours.score(case.X, case.y) >= theirs.score(case.X, case.y) - slack


def _fit(
    model: Any, peers: Peers, agree: Callable[..., bool] = _predicts_alike, rust: bool = False
) -> Operation:
    return lambda case: Contest(
        partial(clone(model).fit, case.X, case.y),
        {name: partial(clone(peer).fit, case.X, case.y) for name, peer in peers.items()},
        partial(agree, case),
        (lambda fitted: fitted.predict(case.X)) if rust else None,
    )


def _apply(model: Any, peers: Peers, step: str, rust: bool = False) -> Operation:
    def contest(case: Case) -> Contest:
        def call(estimator: Any) -> Any:
            return partial(getattr(clone(estimator).fit(case.X, case.y), step), case.X)

        def standard(Z: Any) -> Any:
            return np.abs(Z - Z.mean(axis=0)) / Z.std(axis=0)

        checks = {
            "predict": mostly_equal,
            # Each class's function may differ by one that is common to all.
            "decision_function": lambda a, b: case.close(
                *(z if z.ndim == 1 else np.diff(z) for z in (a, b))
            ),
            # scikit-learn takes the logarithm of what may have underflowed.
            "predict_log_proba": lambda a, b: case.close(np.exp(a), np.exp(b)),
            "transform": lambda a, b: case.close(standard(a), standard(b)),
        }
        calls = {name: call(peer) for name, peer in peers.items() if _can(peer, step)}
        return Contest(call(model), calls, checks.get(step, case.close), np.ravel if rust else None)

    return contest


def _can(peer: Any, step: str) -> bool:
    return step != "transform" or peer.solver != "lsqr"


def _partial_fit(
    model: Any, peers: Peers, agree: Callable[..., bool] = _predicts_alike
) -> Operation:
    """A peer with no ``partial_fit`` is given all the rows at once."""

    def contest(case: Case) -> Contest:
        parts = list(zip(np.array_split(case.X, 2), np.array_split(case.y, 2), strict=True))
        classes = np.unique(case.y)

        def call(estimator: Any) -> Any:
            fresh = clone(estimator)
            if not hasattr(fresh, "partial_fit"):
                return fresh.fit(case.X, case.y)
            return [fresh.partial_fit(X, y, classes=classes) for X, y in parts][-1]

        calls = {name: partial(call, peer) for name, peer in peers.items()}
        return Contest(partial(call, model), calls, partial(agree, case))

    return contest


def _leave_one_out(model: Any) -> Operation:
    """Refitting for every row takes hours, so one row is checked and the unit is a Gram pass."""

    def contest(case: Case) -> Contest:
        X, y = case.X, case.y
        refit = clone(model).set_params(priors=np.bincount(y) / len(y)).fit(X[1:], y[1:])
        ours = partial(clone(model).leave_one_out, X, y)
        return Contest(ours, gram(case), lambda a, _: case.close(a[0], refit.predict_proba(X[:1])))

    return contest


def _with_betas(model: Any) -> Operation:
    """No peer fits these ellipsoids, so each is checked against a fit to its class alone."""

    def contest(case: Case) -> Contest:
        def agree(fitted: Any, _: object) -> bool:
            betas = np.broadcast_to(getattr(fitted, "beta_", 0.7), case.classes)
            alone = (
                quadrica.minimum_volume_ellipsoid(case.plain[case.codes == k], beta).objective
                for k, beta in enumerate(betas)
            )
            return np.allclose([-e.log_det_Q for e in fitted.ellipsoids_], list(alone), atol=1e-5)

        return Contest(partial(clone(model).fit, case.X, case.y), gram(case), agree)

    return contest


def _own_functions(model: Any, peers: Peers, step: str) -> Operation:
    """For functions that the peer defines otherwise: ours are checked against ``coef_``."""

    def contest(case: Case) -> Contest:
        fitted = clone(model).fit(case.X, case.y)
        values = case.plain @ fitted.coef_.T + fitted.intercept_

        def agree(ours: Any, _: object) -> bool:
            if step == "predict":
                return mostly_equal(ours, fitted.classes_[(values[:, 0] > 0) * 1])
            return case.close(ours, values)

        return _apply(model, peers, step)(case)._replace(agree=agree)

    return contest


def _weighted(case: Case) -> Contest:
    def call(model: Any) -> Any:
        return partial(clone(model).fit, case.X, case.y, sample_weight=case.weights)

    peers = {name: call(peer) for name, peer in _RIDGE.items()}
    return Contest(call(quadrica.LeastSquaresClassifier()), peers, partial(_predicts_alike, case))


def _score(case: Case) -> Contest:
    ours, theirs = (
        partial(model.fit(case.X, case.y).score, case.X, case.y)
        for model in (quadrica.LinearDiscriminant(), LDA(solver="lsqr"))
    )
    return Contest(ours, {"scikit-learn lsqr": theirs}, lambda a, b: abs(a - b) < 0.002)


def _same_direction(case: Case, ours: Any, theirs: Any) -> bool:
    return case.close(*(model.coef_ / np.linalg.norm(model.coef_) for model in (ours, theirs)))


def _standard(name: str, peers: Peers, *steps: str, **more: Operation) -> Method:
    model = quadrica.create(name)
    main = {"fit": _fit(model, peers, rust=True), "predict": _apply(model, peers, "predict", True)}
    others = {step: _apply(model, peers, step) for step in steps} | more
    if hasattr(model, "partial_fit"):
        others["partial_fit x 2"] = _partial_fit(model, peers)
    if hasattr(model, "leave_one_out"):
        others["leave_one_out"] = _leave_one_out(model)
    return Method(name, TALL, main, others, classes=4)


def _two_classes(name: str, model: Any, peers: Peers, agree: Any, **more: Operation) -> Method:
    main = {
        "fit": _fit(model, peers, agree, True),
        "predict": _own_functions(model, peers, "predict"),
    }
    more["decision_function"] = _own_functions(model, peers, "decision_function")
    return Method(name, TALL, main, more, classes=2)


_PROBABILITIES = "decision_function", "predict_proba", "predict_log_proba"
_CENTROID = {"NearestCentroid": NearestCentroid()}
_SGD = {
    "SGDClassifier": linear_model.SGDClassifier(
        "squared_error", alpha=0, learning_rate="adaptive", eta0=1e-4, tol=1e-2, n_iter_no_change=1
    )
}
_FIVE_EPOCHS = quadrica.Perceptron(max_iter=5, n_iter_no_change=None)
METHODS = [
    _standard(
        "lda",
        _LDA,
        *_PROBABILITIES,
        "transform",
        score=_score,
        **{
            "fit, shrunk": _fit(
                quadrica.LinearDiscriminant(shrinkage="auto"),
                {"scikit-learn lsqr": LDA(solver="lsqr", shrinkage="auto")},
                _as_accurate,
            )
        },
    ),
    _standard("qda", _QDA, *_PROBABILITIES),
    _standard(
        "least-squares",
        _RIDGE,
        "decision_function",
        **{"fit, weighted": _weighted},
        **{
            f"fit, {solver}": _fit(quadrica.LeastSquaresClassifier(solver), peers, _as_accurate)
            for solver, peers in (("batch", _RIDGE), ("online", _SGD))
        },
    ),
    _standard(
        "prototype",
        _CENTROID,
        decision_function=_own_functions(
            quadrica.NearestPrototype(), _CENTROID, "decision_function"
        ),
    ),
    _two_classes("fisher", quadrica.FisherDiscriminant(), _LDA, _same_direction),
    _two_classes(
        "perceptron",
        _FIVE_EPOCHS,
        _PERCEPTRON,
        _as_accurate,
        # Both keep their last weights, which wander when the classes overlap.
        **{
            "partial_fit x 2": _partial_fit(
                _FIVE_EPOCHS, _PERCEPTRON, partial(_as_accurate, slack=0.1)
            )
        },
    ),
    # At beta 0, which is its default, the ellipsoid classifier is QDA.
    _standard(
        "ellipsoid-classifier",
        _QDA,
        *_PROBABILITIES,
        **{"fit, beta 0.7": _with_betas(quadrica.EllipsoidClassifier(0.7))},
    ),
    Method(
        "ellipsoid-classifier-cv",
        SHORT,
        {"fit": _with_betas(quadrica.EllipsoidClassifierCV())},
        classes=3,
    ),
]
