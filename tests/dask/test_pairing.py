"""On Dask, a row gets its own label, weight, time and group, or the call is refused."""

from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import train_test_split

from tests.support.partitions import two_workers

ROWS = 600
COLUMNS = ["u", "v"]
REFUSAL = "cannot be paired with the table's rows"


def make_table():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=ROWS)
    cells = rng.normal(size=(ROWS, 2)) + 3 * y[:, None]
    return pd.DataFrame(cells, columns=COLUMNS).assign(
        y=y, weight=rng.uniform(1, 5, ROWS), key=rng.integers(20, size=ROWS)
    )


TABLE = make_table()
TRAIN = train_test_split(TABLE, random_state=0)[0]


def lazy(data, partitions=4, **options):
    return dd.from_pandas(data, npartitions=partitions, **options)


def assert_paired(X, y, table=TABLE):
    expected = q.LinearDiscriminant().fit(table[COLUMNS], table.y)
    model = q.LinearDiscriminant().fit(X, y)
    assert_allclose(model.coef_, expected.coef_, 1e-10)
    assert model.score(X, y) == expected.score(table[COLUMNS], table.y)


def assert_refused(X, y):
    fitted = q.LinearDiscriminant().fit(TABLE[COLUMNS].iloc[:, : X.shape[1]], TABLE.y)
    for call in fitted.score, fitted.partial_fit, fitted.fit, q.EllipsoidClassifier().fit:
        with pytest.raises(ValueError, match=f"y {REFUSAL}"):
            call(X, y)


@pytest.fixture(scope="module", params=["threads", "cluster"])
def scheduler(request):
    if request.param == "threads":
        yield
        return
    with two_workers():
        yield


@pytest.mark.parametrize("persist", [False, True])
@pytest.mark.parametrize("y", [TRAIN.y, lazy(TRAIN.y), lazy(TRAIN.y, 3), TRAIN.y.sort_index()])
def test_rows_that_from_pandas_sorted_are_paired_by_index(y, persist):
    X = lazy(TRAIN[COLUMNS])
    assert_paired(X.persist() if persist else X, y, TRAIN)


def test_weights_follow_their_rows_too():
    expected = q.QuadraticDiscriminant().fit(TRAIN[COLUMNS], TRAIN.y, TRAIN.weight)
    X = lazy(TRAIN[COLUMNS])
    assert_allclose(expected.means_, q.create("qda").fit(X, TRAIN.y, TRAIN.weight).means_, 1e-12)
    with pytest.raises(ValueError, match=f"sample_weight {REFUSAL}"):
        q.GaussianCovariance().fit(X, sample_weight=TRAIN.weight.to_numpy())


@pytest.mark.parametrize(
    "y",
    [
        TRAIN.y.to_numpy(),
        TRAIN.y.tolist(),
        da.from_array(TRAIN.y.to_numpy(), 100),
        TRAIN.y.reset_index(drop=True),
        lazy(TRAIN.y.reset_index(drop=True)),
        lazy(TRAIN.y, 3, sort=False),
    ],
    ids=["array", "list", "dask array", "renumbered", "lazy renumbered", "lazy unsorted"],
)
def test_sorted_rows_are_not_paired_by_position(y):
    assert_refused(lazy(TRAIN[COLUMNS]), y)


def test_other_ways_to_sort_one_side():
    assert_refused(da.from_array(TRAIN[COLUMNS].to_numpy()), lazy(TRAIN.y))
    assert_refused(lazy(TRAIN[COLUMNS]).to_dask_array(lengths=True), TRAIN.y)
    assert_refused(lazy(TRAIN[COLUMNS]).reset_index(drop=True), TRAIN.y)
    assert_refused(lazy(TRAIN[COLUMNS]).persist(), TRAIN.y.reset_index(drop=True))
    assert_refused(lazy(TRAIN[COLUMNS]).values, lazy(TRAIN.y, sort=False).values)
    assert_refused(lazy(TRAIN[COLUMNS]), lazy(TRAIN.y.reset_index(drop=True)).values)
    repeated = TABLE.set_index("key")
    assert_refused(lazy(repeated[COLUMNS]), repeated.y)
    shuffled = TABLE.sample(frac=1, random_state=0)
    assert_refused(lazy(shuffled[COLUMNS]), shuffled.y.reset_index(drop=True))
    assert_refused(lazy(shuffled[COLUMNS].reset_index(drop=True)), shuffled.y)


def test_a_sort_is_seen_after_the_frame_has_forgotten_it(scheduler):
    X = lazy(TRAIN[COLUMNS])
    for rows in X.persist(), X.values, X.persist().values:
        assert_refused(rows, TRAIN.y.to_numpy())
        assert_paired(rows, TRAIN.y.sort_index(), TRAIN)
    assert_paired(lazy(TRAIN[COLUMNS], sort=False).persist(), TRAIN.y.to_numpy(), TRAIN)


def test_lazy_results_keep_the_order_of_their_frame(scheduler):
    model = q.LinearDiscriminant().fit(TRAIN[COLUMNS], TRAIN.y)
    expected = model.score(TRAIN[COLUMNS], TRAIN.y)
    for frame in lazy(TRAIN), lazy(TRAIN).persist():
        assert model.score(frame[COLUMNS], model.predict(frame[COLUMNS])) == 1
        variates = model.transform(frame[COLUMNS])
        assert q.LinearDiscriminant().fit(variates, frame.y).score(variates, frame.y) == expected
        assert_refused(variates, TRAIN.y)
        support = q.RobustMCD().fit(frame[COLUMNS]).support_
        trimmed = q.LinearDiscriminant().fit(frame[COLUMNS], frame.y, support)
        assert trimmed.class_count_.sum() == support.sum().compute()


def test_sorting_both_sides_or_neither():
    for y in TRAIN.y, TRAIN.y.to_numpy():
        assert_paired(lazy(TRAIN[COLUMNS], sort=False), y, TRAIN)
    assert_paired(lazy(TRAIN[COLUMNS]).values, lazy(TRAIN.y).values, TRAIN)
    repeated = TABLE.set_index("key")
    assert_paired(lazy(repeated[COLUMNS]), lazy(repeated.y))


REORDERINGS = {
    "merge": lambda frame: frame.merge(lazy(pd.DataFrame({"key": range(20), "z": 0}), 3), on="key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "shuffle without an index": lambda frame: frame.shuffle("key", ignore_index=True),
    "reset index": lambda frame: frame.shuffle("key").reset_index(drop=True),
    "repeated index": lambda frame: frame.set_index("key"),
}
TWO_RUNS = {
    "X persisted": lambda X, y: (X.persist(), y),
    "y persisted": lambda X, y: (X, y.persist()),
    "each persisted": lambda X, y: (X.persist(), y.persist()),
    "arrays": lambda X, y: (X.values, y.values),
    "measured arrays": lambda X, y: (X.to_dask_array(True), y.to_dask_array(True)),
    "persisted arrays": lambda X, y: (X.values.persist(), y.values.persist()),
    "y computed": lambda X, y: (X, y.compute()),
    "other partitions": lambda X, y: (X.persist(), y.repartition(npartitions=2)),
}


@pytest.mark.parametrize("take", TWO_RUNS)
@pytest.mark.parametrize("step", REORDERINGS)
def test_two_runs_of_a_shuffle_are_refused(scheduler, step, take):
    frame = REORDERINGS[step](lazy(TABLE))
    X, y = TWO_RUNS[take](frame[COLUMNS], frame.y)
    with pytest.raises(ValueError, match=REFUSAL):
        q.LinearDiscriminant().fit(X, y)


@pytest.mark.parametrize("step", REORDERINGS)
def test_one_run_of_a_shuffle_is_paired(scheduler, step):
    frame = REORDERINGS[step](lazy(TABLE))
    assert_paired(frame[COLUMNS], frame.y)
    frame = frame.persist()
    assert_paired(frame[COLUMNS], frame.y)
    assert_paired(frame[COLUMNS], frame.y.repartition(npartitions=3))
    assert_paired(frame[COLUMNS].values, frame.y.values)


def test_a_unique_index_pairs_two_runs(scheduler):
    frame = lazy(TABLE.assign(id=np.arange(ROWS)[::-1])).set_index("id")
    assert_paired(frame[COLUMNS].persist(), frame.y)


def part(at):
    return TABLE[at * 200 : (at + 1) * 200].reset_index(drop=True)


@pytest.mark.parametrize("take", [*TWO_RUNS, "together", "array in memory", "series in memory"])
@pytest.mark.parametrize("source", ["pandas", "map", "csv"])
def test_rows_that_never_moved_are_paired(scheduler, source, take, tmp_path):
    frame = lazy(TABLE) if source == "pandas" else dd.from_map(part, range(3))
    if source == "csv":
        frame.to_csv(tmp_path / "*.csv", index=False)
        frame = dd.read_csv(tmp_path / "*.csv")
    ways = TWO_RUNS | {
        "together": dask.persist,
        "array in memory": lambda X, _: (X, TABLE.y.to_numpy()),
        "series in memory": lambda X, _: (X, TABLE.y),
    }
    assert_paired(*ways[take](frame[COLUMNS], frame.y))


def test_pairing_takes_no_pass():
    reads = Counter()

    def counted(at):
        reads[at] += 1
        return part(at)

    frame = dd.from_map(counted, range(3), meta=TABLE[:0])
    with dask.config.set(scheduler="threads"):
        model = q.LinearDiscriminant().fit(frame[COLUMNS], frame.y, frame.weight)
        model.score(frame[COLUMNS], frame.y)
    assert reads == {0: 2, 1: 2, 2: 2}


@pytest.mark.parametrize("sizes", [(0, 0, 1, 599, 0), (600,), (150, 0, 150, 300)])
@pytest.mark.parametrize("y_sizes", [(0, 300, 0, 300, 0), (1, 598, 1)])
def test_any_partitions_are_cut_to_match(sizes, y_sizes):
    X = da.from_array(TABLE[COLUMNS].to_numpy(), (sizes, -1))
    assert_paired(X, da.from_array(TABLE.y.to_numpy(), (y_sizes,)))


def test_growth_readings_keep_their_times_and_groups():
    t = np.tile(np.arange(12.0), 3)
    capacity = np.repeat([5, 7, 9], 12)
    readings = pd.DataFrame({"t": t, "y": capacity / (1 + np.exp(6 - t)), "well": capacity})
    readings = readings.sample(frac=1, random_state=0)
    fits = q.fit_growth_batch(readings.t, lazy(readings.y), groups=readings.well)
    results = fits.to_frame().compute().sort_values("group")
    assert_array_equal(results["group"], [5, 7, 9])
    assert_allclose(results["capacity"], [5, 7, 9], 1e-6)
    with pytest.raises(ValueError, match=f"t {REFUSAL}"):
        q.fit_growth_batch(readings.t.to_numpy(), lazy(readings.y), groups=readings.well)
    with pytest.raises(ValueError, match=f"groups {REFUSAL}"):
        q.fit_growth_batch(readings.t, lazy(readings.y), groups=readings.well.tolist())


def test_growth_curves_keep_their_times():
    t = pd.DataFrame(np.outer([1, 2, 3], np.arange(12.0)), index=list("cab"))
    Y = 5 / (1 + np.exp(6 - t))
    assert_allclose(q.fit_growth_batch(t, lazy(Y, 2)).midpoint.compute(), 6, 1e-6)
    with pytest.raises(ValueError, match=f"t {REFUSAL}"):
        q.fit_growth_batch(t[::-1], lazy(Y, 2, sort=False)).midpoint.compute()
