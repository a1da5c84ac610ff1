"""The linear and quadratic discriminants."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone

from .. import _core
from ..base import (
    Ellipsoid,
    LinearClassifier,
    Moments,
    Probabilities,
    QuadraticClassifier,
    Table,
    formatting,
    saved,
)
from ..base.checks import (
    Data,
    Floats,
    InputTable,
    Labels,
    as_choice,
    as_count,
    as_labels,
    as_number,
    as_table,
    as_vector,
    refuse_lazy,
)
from ..base.rows import Job, Keep, rowwise
from ._base import Incremental

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Gaussian(Incremental, Probabilities):
    priors: Data | None
    shrinkage: float | str | None
    covariance_estimator: Any
    priors_: Floats

    def _settings(self) -> tuple[list[float] | None, float | str | None]:
        priors = None if self.priors is None else as_vector(self.priors, "priors").tolist()
        if self.shrinkage is None:
            return priors, None
        if isinstance(self.shrinkage, str):
            return priors, as_choice(self.shrinkage, "shrinkage", ["auto"])
        return priors, as_number(self.shrinkage, "shrinkage")

    def _summarise(self, table: InputTable, labels: Labels, weights: Floats | None) -> Moments:
        if self.covariance_estimator is None:
            return super()._summarise(table, labels, weights)
        plain = Moments.of_table(table, labels, weights, "variances", self.n_jobs)
        n, classes = table.values.shape[1], []
        weighted = np.flatnonzero(plain.weights)
        for k, weight, mean in zip(
            weighted, plain.weights[weighted], plain.means[weighted], strict=True
        ):
            members = np.flatnonzero(labels.codes == k)
            extra = {} if weights is None else {"sample_weight": weights[members]}
            try:
                fitted = clone(self.covariance_estimator).fit(table.values[members], **extra)
            except ValueError as error:
                raise ValueError(f"in class {labels.classes[k]}: {error}") from error
            with np.errstate(over="ignore"):
                scatter = as_table(fitted.covariance_, "covariance_").values * np.float64(weight)
            origin = as_vector(getattr(fitted, "location_", mean), "location_")
            classes.append(
                {
                    "weight": weight,
                    "origin": origin,
                    "offset": [0] * n,
                    "form": "full",
                    "scatter": scatter,
                }
            )
        moments = Moments(_core.ClassMoments.from_parts([1.0] * n, classes).normalised())
        return moments.for_classes(labels.classes[weighted], labels.classes)

    def _check_partitioned(self, X: Data) -> None:
        if self.covariance_estimator is not None:
            refuse_lazy(X, "X", "a covariance_estimator")

    def _refuse_estimator(self, method: str) -> None:
        if self.covariance_estimator is not None:
            raise ValueError(f"{method} needs plain moments, so covariance_estimator must be None")

    def partial_fit(
        self, X: Data, y: Data, classes: Data | None = None, sample_weight: Data | None = None
    ) -> Self:
        self._refuse_estimator("partial_fit")
        return super().partial_fit(X, y, classes, sample_weight)

    partial_fit.__doc__ = Incremental.partial_fit.__doc__

    def leave_one_out(self, X: Data, y: Data) -> Floats:
        """Each row's posteriors under a fit to all the other rows, in closed form.

        The estimator need not be fitted, and is not changed. Priors are held at those of all the
        rows, and so is anything that the covariance is shrunk toward.
        """
        self._refuse_estimator("leave_one_out")
        values = as_table(X).values
        labels = as_labels(y, len(values))
        moments = self._summarise(InputTable(values), labels, None)
        # The update works on differences between classes, which a prior of 0 would swamp.
        model = clone(self).set_params(priors=None)._finish(moments, InputTable(values), labels)
        codes = labels.codes.view(np.intp)
        sizes = model.class_count_[codes]
        discriminants = model._without_each(values, codes, np.maximum(sizes, 2))
        if self.priors is not None:
            priors = clone(self)._finish(moments, InputTable(values), labels).priors_
            with np.errstate(divide="ignore"):
                discriminants += np.maximum(np.log(priors / model.priors_), -1e300)
        # Without its only row, a class is gone.
        discriminants[sizes == 1, codes[sizes == 1]] = -np.inf
        return special.softmax(discriminants, axis=1)


def _spare(leverage: Floats) -> Floats:
    """What is left of the scatter along a row when it is taken out. It is 0 for a lone row."""
    return np.maximum(1 - leverage, 1e-12)


class LinearDiscriminant(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    _Gaussian,
    LinearClassifier,
):
    """Gaussian classes that share one covariance.

    Constant, collinear and perfectly separating columns, and more columns than rows, need no
    option. ``notes_`` says what was done about them.

    Parameters
    ----------
    priors : array of shape (k,), optional
        In the order of ``classes_``. By default, the classes' shares.
    shrinkage : float, "auto" or None
        Pull the correlations toward zero by this share.
    covariance_estimator : estimator, optional
        Fitted to each class in place of the plain moments. Its ``covariance_`` is used, and its
        ``location_`` if it has one.
    n_components : int, optional
        The most canonical variates that `transform` gives.
    n_jobs : int, optional

    Attributes
    ----------
    coef_, intercept_, means_, priors_, xbar_, covariance_, scalings_, explained_variance_ratio_
        As in scikit-learn.
    eigenvalues_ : array
        For each canonical variate, its sum of squares between classes over that within.
    wilks_lambda_, wilks_pvalue_ : float
        Wilks' Λ, and the test that all class means are equal, by Rao's approximation.
    used_columns_, separating_columns_ : arrays of int
    shrinkage_ : float
    notes_ : list of str

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = LinearDiscriminant().fit(*load_iris(return_X_y=True))
    >>> model.explained_variance_ratio_.round(6), round(model.wilks_lambda_, 8)
    (array([0.991213, 0.008787]), 0.02343863)
    """

    saved_state: ClassVar[saved.State] = {
        "priors_": saved.floats("k"),
        "scalings_": saved.floats("nv"),
        "eigenvalues_": saved.floats("e"),
        "wilks_lambda_": saved.FLOAT,
    }

    _keep: ClassVar[Keep] = "pooled"

    def __init__(
        self,
        priors: Data | None = None,
        shrinkage: float | str | None = None,
        covariance_estimator: Any = None,
        *,
        n_components: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.covariance_estimator = covariance_estimator
        self.n_components = n_components
        self.n_jobs = n_jobs

    def _solve(self, moments: Moments, table: InputTable, labels: Labels) -> None:
        most = None if self.n_components is None else as_count(self.n_components, "n_components")
        with Job(None, self.n_jobs) as run:
            fit = _core.linear(moments.kernel, *self._settings(), run)
        self.set_model(fit["model"])
        self.priors_, self.wilks_lambda_ = fit["priors"], fit["wilks_lambda"]
        self.scalings_, self.eigenvalues_ = fit["scalings"][:, :most], fit["ratios"]

    @property
    def xbar_(self) -> Floats:
        self.require_fit()
        return self.origin_

    @property
    def explained_variance_ratio_(self) -> Floats:
        return (self.eigenvalues_ / (self.eigenvalues_.sum() or 1))[: self._n_features_out]

    @property
    def _n_features_out(self) -> int:
        return int(self.scalings_.shape[1])

    def _within(self) -> Ellipsoid:
        self.require_fit()
        return Ellipsoid.from_kernel(
            _core.pooled_ellipsoid(self.moments_.kernel, self._settings()[1]), None
        )

    @property
    def covariance_(self) -> Floats:
        """The pooled covariance as used, with zeros for the columns left out."""
        self.require_fit()
        columns = self.used_columns_
        used = self._within().covariance if len(columns) else np.empty((0, 0))
        if len(used) != len(columns):
            raise ValueError("used_columns_ does not match the moments and shrinkage; fit again")
        covariance = np.zeros((self.n_features_in_,) * 2)
        covariance[np.ix_(columns, columns)] = used
        return covariance

    @property
    def wilks_pvalue_(self) -> float:
        counts = self.class_count_
        p, q = len(self.used_columns_), np.count_nonzero(counts) - 1
        root = np.sqrt((p * p * q * q - 4) / (p * p + q * q - 5)) if p * q > 2 else 1.0
        freedom = root * (counts.sum() - 1 - (p + q + 1) / 2) - (p * q - 2) / 2
        if freedom <= 0 or p * q == 0 or self.shrinkage_ or self.covariance_estimator is not None:
            return np.nan
        ratio = max(self.wilks_lambda_, 1e-300) ** (-1 / root) - 1
        return float(special.fdtrc(p * q, freedom, ratio * freedom / (p * q)))

    @rowwise
    def transform(self, X: Data) -> Floats:
        """The canonical variates: each has unit variance within classes, with the divisor m - k."""
        table, count = self.new_rows(X), self._n_features_out
        if count == 0:
            return np.empty((len(table.values), 0))
        rule = _core.DecisionRule.linear((self.origin_, self.scalings_.T, np.zeros(count)), False)
        with Job(table, self.n_jobs) as run:
            return rule.values(table.values, "plain", run)

    def coefficient_table(self, kind: str = "classification") -> Table:
        """Coefficients by column name.

        ``"classification"`` gives the functions that predict, ``"canonical"`` the variates in the
        user's units, and ``"standardized"`` those for columns of unit variance within classes.
        """
        kinds = ("classification", "canonical", "standardized")
        if as_choice(kind, "kind", kinds) == "classification":
            return super().coefficient_table()
        self.require_fit()
        values, counts = self.scalings_, self.class_count_
        if kind == "standardized":
            freedom = np.maximum(counts - 1, 0).sum() or counts.sum()
            within = self.moments_.kernel.spreads()[2] * np.sqrt(counts.sum() / freedom)
            values = values * within[:, None]
        heads = [f"LD{k + 1}" for k in range(values.shape[1])]
        return Table.of_matrix(values, self.column_names(), heads)

    def facts(self) -> list[str]:
        shares = formatting.listing(self.explained_variance_ratio_)
        return [
            f"Canonical variates, with shares of {shares}",
            str(self.coefficient_table("canonical")),
            f"Wilks' lambda {self.wilks_lambda_:.6g}, p = {self.wilks_pvalue_:.3g}",
        ]

    def plot_canonical(self, X: Data, y: Data | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows on the first two canonical variates, or as histograms if there is one."""
        from ._plots import draw_canonical

        return draw_canonical(self, X, y, ax)

    def _without_each(self, values: Floats, codes: Data, sizes: Floats) -> Floats:
        m, rows, used = len(codes), np.arange(len(codes)), self.used_columns_
        if len(used) == 0:
            return np.tile(np.log(self.priors_), (m, 1))
        within, means = self._within(), self.means_[:, used]
        own = within.squared_distance(values[:, used] - means[codes])
        apart = np.array([within.squared_distance(means - mean) for mean in means])
        log_priors = np.log(np.maximum(self.priors_, 1e-300))
        nearness = self.rule_values(values) - log_priors
        squares = own[:, None] - 2 * (nearness - nearness[rows, codes, None])
        # Sherman and Morrison's update for the row's share of the scatter. Its mean moves too.
        stretch = sizes / (sizes - 1)
        share = (1 - self.shrinkage_) * stretch / m
        cross = (own[:, None] + squares - apart[codes]) / 2
        squares += (share / _spare(share * own))[:, None] * np.square(cross)
        squares[rows, codes] *= np.square(stretch)
        return log_priors - 0.5 * squares * (m - 1) / m


class QuadraticDiscriminant(_Gaussian, QuadraticClassifier):
    """Gaussian classes, each with its own covariance.

    A class whose covariance is singular borrows from the pooled one, and ``notes_`` says so. The
    parameters are those of `LinearDiscriminant`.

    Attributes
    ----------
    means_, priors_, covariance_, rotations_, scalings_
        As in scikit-learn. The last three are over the columns at ``used_columns_``.
    ellipsoids_ : list of Ellipsoid
    shrinkage_, ranks_, pooling_ : arrays of shape (k,)
        For each class: the shrinkage applied on request, the rank of its covariance, and the share
        taken from the pooled covariance because that rank is not full.
    notes_ : list of str

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(QuadraticDiscriminant().fit(X, y).score(X, y), 3)
    0.975
    """

    saved_state: ClassVar[saved.State] = {
        "separating_columns_": saved.positions("s", "n"),
        "priors_": saved.floats("k"),
        "shrinkage_": saved.floats("k"),
    }

    def __init__(
        self,
        priors: Data | None = None,
        shrinkage: float | str | None = None,
        covariance_estimator: Any = None,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.covariance_estimator = covariance_estimator
        self.n_jobs = n_jobs

    def _solve(self, moments: Moments, table: InputTable, labels: Labels) -> None:
        with Job(None, self.n_jobs) as run:
            fit = _core.quadratic(moments.kernel, *self._settings(), run)
        self.set_rule(fit["ellipsoids"], fit, table.names)
        self.separating_columns_ = np.array(fit["separating"], dtype=np.intp)
        self.priors_, self.shrinkage_, self.ranks_, self.pooling_ = (
            np.array(fit[field]) for field in ("priors", "shrinkage", "ranks", "pooling")
        )

    @property
    def covariance_(self) -> list[Floats]:
        return [shape.covariance for shape in self.ellipsoids_]

    @property
    def rotations_(self) -> list[Floats]:
        return [shape.axes for shape in self.ellipsoids_]

    @property
    def scalings_(self) -> list[Floats]:
        with np.errstate(over="ignore"):
            return [np.square(shape.semi_axes) / shape.rank for shape in self.ellipsoids_]

    def summary(self) -> str:
        """Each class's size, prior and volume, and anything done about degenerate data."""
        counts = self.class_count_
        volumes = self.log_volumes()
        rows = zip(self.classes_, counts, self.priors_, volumes, self.shrinkage_, strict=True)
        table = formatting.table(["class", "rows", "prior", "ln volume", "shrinkage"], rows)
        return "\n".join(["QuadraticDiscriminant", table, *self.notes_])

    def _without_each(self, values: Floats, codes: Data, sizes: Floats) -> Floats:
        discriminants, rows = self.rule_values(values), np.arange(len(codes))
        own = 2 * (self.intercepts_[codes] - discriminants[rows, codes])
        stretch = sizes / (sizes - 1)
        kept = ((1 - self.shrinkage_) * (1 - self.pooling_))[codes]
        spare = _spare(kept * own / (sizes - 1))
        growth = len(self.used_columns_) * np.log(stretch) + np.log(spare)
        discriminants[rows, codes] = self.intercepts_[codes] - 0.5 * (
            growth + stretch * own / spare
        )
        return discriminants
