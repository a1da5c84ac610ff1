import json
import os
import textwrap

import pytest
import quadrica as q
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

BUILT_IN = [name for name, method in q.methods().items() if method.origin == "quadrica"]
# The checks give every estimator a table, and a growth curve is a function of time alone.
ON_TABLES = [name for name in BUILT_IN if q.methods()[name].task != "curve"]

FLAGS_NOTHING = dict.fromkeys(
    ["check_outliers_train", "check_outliers_fit_predict"],
    "they require a flag on data in which no row is significantly far out",
)

PLUGIN = """
    from quadrica import Method, hookimpl

    @hookimpl
    def quadrica_methods():
        return {}
"""
PLUGINS = {
    "good": PLUGIN.format("[Method('mine', 'cluster', dict, 'Mine')]"),
    "a_clash": PLUGIN.format("[Method(n, 'cluster', dict, '') for n in ('cmve', 'other')]"),
    "bad_import": "import no_such_module",
    "bad_exit": "raise SystemExit(3)",
    "bad_hook": PLUGIN.format("1 / 0"),
    "bad_result": PLUGIN.format("['lda']"),
    "bad_task": PLUGIN.format("[Method('x', 'regress', dict, '')]"),
    "bad_mark": "def quadrica_methods(): return []",
}


def test_broken_and_clashing_plugins_are_named_and_the_rest_load(tmp_path, python):
    for name, source in PLUGINS.items():
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        info = tmp_path / f"{name}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[quadrica]\n{name} = {name}\n")
    script = """
        import json, warnings, quadrica
        with warnings.catch_warnings(record=True) as caught:
            origins = {name: method.origin for name, method in quadrica.methods().items()}
        assert tuple(str(w.message) for w in caught) == quadrica.plugin_problems()
        print(json.dumps([origins, quadrica.plugin_problems(), quadrica.create("mine", name=1)]))
    """
    origins, problems, made = json.loads(python(script, env={**os.environ, "PYTHONPATH": tmp_path}))
    assert (origins["mine"], origins["other"], origins["cmve"]) == ("good", "a_clash", "quadrica")
    assert made == {"name": 1}
    assert [problem.split("'")[1] for problem in problems] == sorted(set(PLUGINS) - {"good"})
    assert "'cmve', which quadrica already provides" in problems[0]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"no method is called 'cvme'.*cmve"):
        q.create("cvme")


def test_every_public_name_exists():
    assert all(hasattr(q, name) for name in dir(q))


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.filterwarnings(
    "ignore::quadrica.ConvergenceWarning", "ignore::quadrica.MaskingWarning"
)
@parametrize_with_checks(
    [q.create(name) for name in ON_TABLES],
    expected_failed_checks=lambda model: (
        FLAGS_NOTHING if isinstance(model, q.OutlierDetector | q.HotellingChart) else {}
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::quadrica.ConvergenceWarning")
@pytest.mark.parametrize("name", ON_TABLES)
def test_column_names_are_kept(name):
    model = q.create(name)
    check_dataframe_column_names_consistency(type(model).__name__, model)
