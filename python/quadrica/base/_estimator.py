"""What all estimators share: remembering their columns, and checking them later."""

from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .._validation.tables import Data, Floats, InputTable, as_table, check_columns, finite_values
from . import saved


class Estimator(BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator with Quadrica's input checks, names and saving.

    ``fit`` should read its rows through `rows.training`, and end with `remember_columns`. A method
    that takes new rows should read them through `new_values`; under `rows.rowwise` it is then lazy
    on Dask. ``saved_state`` declares the fitted attributes; see `saved`.
    """

    saved_state: ClassVar[saved.State] = {
        "n_features_in_": saved.count("n"),
        "feature_names_in_": saved.optional(saved.array(np.object_, "n", saved.names)),
    }
    #: The number of threads, if the estimator does not take it as an option.
    n_jobs: int | None = None
    n_features_in_: int

    def remember_columns(self, table: InputTable) -> None:
        """Mark the estimator as fitted. Call it only once nothing more can fail."""
        self.n_features_in_ = table.values.shape[1]
        if table.names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(table.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def require_fit(self) -> None:
        """Raise scikit-learn's ``NotFittedError`` unless `remember_columns` has been called."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def new_rows(self, X: Data) -> InputTable:
        """``X``, if it has the fitted columns. Its cells are left for a kernel to check."""
        self.require_fit()
        table = as_table(X, allow_no_rows=True)
        self._check_columns(table)
        return table

    def new_values(self, X: Data) -> Floats:
        """The cells of `new_rows` as float64, if all are finite."""
        return finite_values(self.new_rows(X))

    def under_known_names(self, table: InputTable) -> InputTable:
        """Further training rows, under the names that the first ones had."""
        self._check_columns(table)
        names = self.__dict__.get("feature_names_in_")
        return InputTable(table.values, None if names is None else tuple(names))

    def _check_columns(self, table: InputTable) -> None:
        names = self.__dict__.get("feature_names_in_")
        check_columns(table, self.n_features_in_, names, type(self).__name__)

    def column_names(self) -> list[str]:
        """The names of the fitted columns, or else x0, x1 and so on."""
        names = self.__dict__.get("feature_names_in_")
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)
