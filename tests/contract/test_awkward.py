"""Seeded awkward inputs and damaged files. For a longer run, set how many of each:

QUADRICA_AWKWARD=100000 QUADRICA_DAMAGED=20000 pytest tests/contract/test_awkward.py
"""

import os

import pytest
from awkward import damage, trials

BATCH = 500


def batches(variable, usual):
    seeds = range(int(os.environ.get(variable, usual)))
    parts = [seeds[first : first + BATCH] for first in seeds[::BATCH]]
    return pytest.mark.parametrize("seeds", parts, ids=lambda part: f"{part[0]}-{part[-1]}")


@batches("QUADRICA_AWKWARD", 1500)
def test_awkward_inputs_get_a_sound_answer_or_a_named_cause(seeds):
    refusals = [cause for seed in seeds if (cause := trials.run(seed))]
    # Refusing everything must not be a way to pass.
    assert len(refusals) <= BATCH / 4


@batches("QUADRICA_DAMAGED", 500)
def test_damaged_files_are_refused_or_usable(seeds, tmp_path):
    for seed in seeds:
        damage.run(seed, tmp_path)
