"""What a session says of its own accuracy, and of sites that disagree about their labels."""

import json
import shlex

import numpy as np
import pytest

import latejoin
from latejoin_core.evaluation.estimates import Estimates
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import class_moments

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
MOMENTS = {"statistics_only": True}
NETWORK = {"method": "paper", "base_rounds": 12, "learning_rate": 0.03, "expert_rounds": 1}
SWAP, WORDS = {"x": "y", "y": "x"}, {"x": "OK", "y": "wear", "z": "slack"}


def relabel(stage, site, words):
    stage.frames[site]["label"] = stage.frames[site].label.replace(words)


def test_the_estimates_are_those_of_models_refitted_without_the_records(stage):
    for place, frame in enumerate(stage.frames.values()):
        frame.iloc[:, :6] += np.random.default_rng(place).normal(0, 2, (36, 6))
    bundle = stage.run(**MOMENTS)
    model, frames = bundle.model, list(stage.frames.values())
    inputs = model.scaler.transform(np.vstack([frame.iloc[:, :6] for frame in frames]))
    labels = np.concatenate([frame.label.map(model.classes.index) for frame in frames])

    def right(rows):
        rest = np.delete(np.arange(108), rows)
        refitted = model.parts[Gaussians].with_moments(
            [class_moments(inputs[rest], labels[rest], 3)]
        )
        return np.mean(refitted.logits(inputs[rows]).argmax(axis=1) == labels[rows])

    _, tested, held_out, others_alone = Estimates(bundle).by_site[0]
    assert tested == 36 and held_out < 1
    assert held_out == pytest.approx(np.mean([right([row]) for row in range(36)]))
    assert others_alone == pytest.approx(right(np.arange(36)))


def test_a_class_that_one_site_holds_is_no_error_of_the_others(stage):
    stage.hold("site-a", "uxyz")
    bundle = stage.run(**MOMENTS)
    assert Estimates(bundle).by_class[0] == ("u", 12, pytest.approx(1, abs=0.1), None)
    assert not bundle.warnings


def test_a_network_is_judged_only_on_records_held_back(stage):
    unknown, known = (Estimates(stage.run(**NETWORK, validate=share)) for share in (0, 0.25))
    assert unknown.overall == ("All", 0, None, None) and "--validate" in unknown.notes[0]
    assert known.overall == ("All", 27, pytest.approx(1, abs=0.12), None)


@pytest.mark.parametrize("session", [MOMENTS, NETWORK])
@pytest.mark.parametrize("words", [SWAP, WORDS, {"z": "slack"}])
def test_the_site_and_classes_are_named_with_the_flags_that_mend_them(stage, session, words):
    relabel(stage, "site-b", words)
    (warning,) = stage.run(**session).warnings
    rules = [
        word
        for word in shlex.split(warning.partition("labels with ")[2].partition(" and run")[0])
        if "=" in word
    ]
    assert sorted(rules) == sorted(f"site-b:{new}={old}" for old, new in words.items())
    mended = latejoin.federate(
        list(stage.frames.values()), relabel=rules, engine="inprocess", **MOMENTS
    )
    assert not mended.warnings and Estimates(mended).overall[2] > 0.95


def test_of_two_sites_neither_is_blamed(stage):
    del stage.frames["site-c"]
    relabel(stage, "site-b", SWAP)
    (warning,) = stage.run(**MOMENTS).warnings
    assert "'site-a'" in warning and "'site-b'" in warning and "Any of these" in warning


@pytest.mark.parametrize("seed", range(3))
def test_an_untrained_network_accuses_nobody(stage, seed):
    stage.hold("site-a", "uvxy")
    stage.hold("site-b", "wxyz")
    assert not stage.run(method="paper", seed=seed).warnings


def test_a_site_that_is_merely_shifted_raises_nothing(stage):
    stage.frames["site-b"].iloc[:, 3] += 8  # all its classes now look like x
    bundle = stage.run(**MOMENTS)
    assert not bundle.warnings and Estimates(bundle).by_site[1][3] < 0.6


@pytest.mark.slow
def test_federate_inspect_and_the_report_show_the_same_figures(stage, cli, tmp_path):
    relabel(stage, "site-a", {"x": "<b>x"})
    for name, frame in stage.frames.items():
        frame.to_csv(f"{name}.csv", index=False)
    flags = "--engine inprocess --dropout 0.5 --validate 0.2 --report r.html"
    rounds = "--set base-rounds=3 --set expert-rounds=2"
    done = cli("federate", *(f"{name}.csv" for name in stage.frames), *f"{flags} {rounds}".split())
    figures = json.loads(cli("inspect", "base.bundle", "--json").out)["accuracy"]
    page = (tmp_path / "r.html").read_text()
    for text in (done.out, cli("inspect", "base.bundle").out, page):
        assert f"{figures['held_out']:.3f}" in text and f"{figures['others_alone']:.3f}" in text
    assert "--disconnect site-" in done.out and page.count("<img") == 6 and "<b>x" not in page
