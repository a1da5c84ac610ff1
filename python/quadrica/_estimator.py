"""What all estimators share: remembering their columns, and checking them later."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ._input import Data, Table, as_count, as_table, check_columns


def seed_from(random_state: object) -> int:
    """A kernel's seed. None is a fixed seed too, so that two runs agree."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return as_count(random_state or 0, "random_state", least=0)


class Estimator(BaseEstimator):  # type: ignore[misc]
    n_features_in_: int

    def _remember_columns(self, table: Table) -> None:
        """Mark the estimator as fitted. Call it only once nothing more can fail."""
        self.n_features_in_ = table.values.shape[1]
        if table.names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(table.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _new_rows(self, X: Data) -> Table:
        self._require_fit()
        table = as_table(X, allow_no_rows=True)
        names = self.__dict__.get("feature_names_in_")
        check_columns(table, self.n_features_in_, names, type(self).__name__)
        return table

    def _more_rows(self, X: Data) -> Table:
        """Further training rows, under the names that the first ones had."""
        return self._more(as_table(X, allow_no_rows=True))

    def _more(self, table: Table) -> Table:
        names = self.__dict__.get("feature_names_in_")
        check_columns(table, self.n_features_in_, names, type(self).__name__)
        return Table(table.values, None if names is None else tuple(names))

    def _column_names(self) -> list[str]:
        names = self.__dict__.get("feature_names_in_")
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)
