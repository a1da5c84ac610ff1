"""Whether linear functions can get every row right, by linear programming on a growing subset.

This stays in Python because it rests on SciPy's linear programming, and the crate has no such
solver. It only explains a perceptron that has not converged.
"""

import numpy as np

from ..base import Functions
from ..base.checks import Floats, Indices
from ..base.rows import Job

#: Past these, the programs cost more than the answer is worth.
_MOST_WEIGHTS = 400
_MOST_ROUNDS = 20
#: A margin of fewer standard deviations than this is within the solver's tolerance of none.
_LEAST_MARGIN = 1e-9
#: The weights are tried in the data's units, where a smaller scale would overflow them.
_LEAST_SCALE = 1e-307


def _leads(values: Floats, codes: Indices, functions: Functions, n_jobs: int | None) -> Floats:
    """By how much each row's own class leads its strongest rival."""
    with Job(None, n_jobs) as run:
        if len(functions.values) == 2:
            second = Functions(functions.origin, functions.slopes[1:], functions.values[1:])
            return second.evaluator().discriminants(values, run).ravel() * (2 * codes - 1)
        scores = functions.rule().discriminants(values, run)
    rows = np.arange(len(codes))
    own = scores[rows, codes]
    scores[rows, codes] = -np.inf
    return own - scores.max(axis=1)


def _widest_margin(z: Floats, codes: Indices, classes: int) -> tuple[float, Floats] | None:
    """The greatest least lead under weights within ±1, with the first class's held at zero."""
    from scipy import optimize, sparse

    row, rival = np.nonzero(codes[:, None] != np.arange(classes))
    signs = np.eye(classes)[rival] - np.eye(classes)[codes[row]]
    blocks = [sparse.csr_array(signs[:, [k]] * z[row]) for k in range(1, classes)]
    constraints = sparse.hstack([*blocks, sparse.csr_array(np.ones((len(row), 1)))])
    cost = np.append(np.zeros(constraints.shape[1] - 1), -1)
    result = optimize.linprog(cost, A_ub=constraints, b_ub=np.zeros(len(row)), bounds=(-1, 1))
    if not result.success:
        return None
    return -result.fun, np.vstack([np.zeros(z.shape[1]), result.x[:-1].reshape(classes - 1, -1)])


def separable(
    values: Floats, codes: Indices, classes: int, centre: Floats, scales: Floats, n_jobs: int | None
) -> bool | None:
    """True once some weights are seen to separate all rows, and False once a subset allows no
    margin over 1e-9 of a standard deviation. None if neither is settled within the limits."""
    m, n = values.shape
    unknowns = (classes - 1) * (n + 1)
    if unknowns > _MOST_WEIGHTS or scales.min() < _LEAST_SCALE:
        return None
    # By Cover's theorem, random labels stop being separable at about twice the unknowns.
    batch = 3 * (n + 1) + 2 * unknowns
    subset = (
        np.unique(np.random.default_rng(0).integers(m, size=batch))
        if m > 2 * batch
        else np.arange(m)
    )
    for _ in range(_MOST_ROUNDS):
        z = np.column_stack([(values[subset] - centre) / scales, np.ones(len(subset))])
        found = _widest_margin(z, codes[subset], classes)
        if found is None:
            return None
        margin, weights = found
        if margin <= _LEAST_MARGIN:
            return False
        leads = _leads(
            values, codes, Functions(centre, weights[:, :n] / scales, weights[:, n].copy()), n_jobs
        )
        if leads.min() > 0:
            return True
        subset = np.union1d(subset, np.argpartition(leads, min(batch, m - 1))[:batch])
    return None
