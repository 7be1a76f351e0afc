"""The rules, on the paper's published means and on those means with one of them spoiled."""

import math
from types import SimpleNamespace

import pytest

from latejoin._study.claims import verdicts
from latejoin._study.design import EXPERIMENTS
from latejoin._study.plan import PLANS, open_end
from latejoin._study.results import Job, Results
from latejoin._study.tables import shown, summaries

PUBLISHED = {  # old and new accuracy, or ROC-AUC
    ("verified", "frozen-head"): (0.655, 0.979),
    ("verified", "global"): (0.909, 0.909),
    ("verified", "local"): (0.924, 0.906),
    ("verified", "dual"): (0.931, 0.905),
    ("sweeps", "lwf"): (0.707, 0.956),
    ("sweeps", "ewc"): (0.809, 0.935),
    ("autonomous", "global"): (0.872, 0.878),
    ("autonomous", "local"): (0.868, 0.900),
    ("autonomous", "dual"): (0.889, 0.889),
    ("screening", "softmax"): (0.884, 0),
    ("screening", "energy"): (0.875, 0),
    ("screening", "experts"): (0.941, 0),
    (6, 0): (0.253, 0.9),  # n and b
    (1, 3): (0.917, 0.556),
    (3, 3): (0.917, 0.800),
    (6, 3): (0.917, 0.900),
}


@pytest.mark.parametrize(
    ("spoiled", "failing"),
    [
        ({}, []),
        ({("verified", "frozen-head"): (0.9, 0.979)}, [0]),
        ({("verified", "global"): (0.87, 0.909)}, [0, 1]),
        ({("autonomous", "local"): (0.85, 0.9)}, [1]),
        ({("sweeps", "ewc"): (0.89, 0.8)}, [2]),
        ({("sweeps", "lwf"): (0.87, 1.0)}, [2]),
        ({("screening", "energy"): (0.95, 0)}, [3]),
        ({(3, 3): (0.917, 0.78)}, [4]),
    ],
)
def test_each_claim_fails_exactly_when_its_own_figures_do(spoiled, failing):
    results, rows = Results((7,)), {}
    for (kind, option), (old, new) in (PUBLISHED | spoiled).items():
        row = {"old": old, "joining": old, "new": new, "forgetting": 0.939 - old, "auroc": old}
        if isinstance(kind, int):
            job, row = Job("budget", "site", "local"), row | {"labelled": kind, "retained": option}
        else:
            job = Job(kind, "site", option, float(kind == "sweeps"))
        rows.setdefault(job, []).append(row)
        results.add(job, [rows[job]])
    found = verdicts(results, EXPERIMENTS, ["site"])
    assert len(found) == 5
    assert [place for place, each in enumerate(found) if each.verdict != "holds"] == failing
    assert len(verdicts(results, ["verified"], ["site"])) == 1


def swept(curve):
    """LwF's sweep, were its harmonic mean this function of the weight's logarithm."""
    study, results = SimpleNamespace(scalings=("site",)), Results((7,))
    while jobs := [job for job in PLANS["sweeps"](study, results) if job not in results.runs]:
        for job in jobs:
            results.add(job, [[dict.fromkeys(("old", "new"), curve(math.log10(job.weight)))]])
    sweep = results.sweep("site", "lwf")
    return results.best(sweep).weight, open_end(results, sweep)


@pytest.mark.parametrize("peak", [0.005, 1.0, 6e4])
def test_a_sweep_is_extended_to_its_peak_on_either_side(peak):
    assert swept(lambda power: 1 / (1 + abs(power - math.log10(peak)))) == (peak, None)


def test_a_sweep_crosses_a_short_plateau_and_owns_up_if_it_never_peaks():
    best, end = swept(lambda power: (min(power, 1.9) + max(power - 3, 0) + 2) / 30)
    assert best == end.weight == 2e16


def test_arrivals_are_averaged_within_a_seed_before_the_sample_deviation():
    results = Results((1, 2))
    for job in PLANS["verified"](SimpleNamespace(scalings=("site",)), results):
        measures, seeds = ("base", "old", "joining", "new", "forgetting"), ((0.0, 0.4), (0.5, 0.7))
        results.add(job, [[dict.fromkeys(measures, value) for value in own] for own in seeds])
    table = shown(summaries(results, ["verified"])["verified"][0].frame).set_index("Configuration")
    assert table.loc["Dual", "New"] == "0.400 ± 0.283"
    assert table.loc["Base session", "New"] == "–"
