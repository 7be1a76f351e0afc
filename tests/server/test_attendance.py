"""Dropout, slow sites and sampling, and the figures that each round leaves."""

import shlex

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.errors import InputError
from latejoin_core.session.attendance import drawn_absences, replay_flags
from latejoin_core.session.schedule import Exchange
from latejoin_core.settings import Settings
from latejoin_core.storage.archive import digest


def test_dropout_has_its_probability():
    rounds = (Exchange("base", number, "base") for number in range(200))
    lost = [len(drawn_absences(Settings(dropout=0.3), at, "abcde")) for at in rounds]
    assert np.mean(lost) / 5 == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({"dropout": 0.4}, "dropped"),
        ({"slow": "site-b:0.7"}, "late"),
        ({"fraction": 0.5}, "not sampled"),
    ],
)
def test_the_printed_flags_replay_a_scenario(stage, scenario, cause):
    stage.hold("site-d", "xyz")
    settings = {"strategy": "fedavgm", "base_rounds": 4, "expert_rounds": 3}
    drawn = stage.run(**settings, **scenario)
    assert {why for each in drawn.history.rounds for why in each.away.values()} == {cause}
    assert not [warning for warning in drawn.warnings if "fewer sites were lost" not in warning]
    words = shlex.split(replay_flags(drawn.history.rounds))[1::2]
    settings |= dict(word.split("=") for word in words if "=" in word)
    replayed = stage.run(**settings, disconnect=[word for word in words if "=" not in word])
    assert digest(replayed.model.parts) == digest(drawn.model.parts)


def test_a_late_site_works_in_vain_and_a_dropped_one_is_not_asked(stage):
    def asked(**scenario):
        seen = []
        bundle = stage.run(lambda site, at, _, reply: seen.append(at.phase) or reply, **scenario)
        return seen.count("base"), bundle.metrics.query("phase == 'base'").sites.tolist()

    assert asked(slow="site-a:1") == (6, [2, 2])
    assert asked(dropout=0.4) == (4, [2, 2])


def test_sampling_and_dropout_survive_a_site_that_is_gone(stage):
    stage.hold("site-d", "xyz")
    bundle = stage.run(fraction=0.7, dropout=0.5, disconnect="site-a:base:1", base_rounds=6)
    assert bundle.metrics.query("phase == 'base'").sites.tolist() == [2] * 6


@pytest.mark.parametrize("slow", ["site-a", "site-a:2", "site-z:0.5"])
def test_a_bad_slow_site_is_refused(stage, slow):
    with pytest.raises(InputError, match="Cannot slow"):
        stage.run(slow=slow)


@pytest.mark.slow
def test_metrics_grow_as_the_rounds_run_and_stay_in_the_bundle(stage, tmp_path):
    file, lengths = tmp_path / "metrics.csv", []
    bundle = latejoin.federate(
        list(stage.frames.values()),
        method="paper",
        engine="inprocess",
        validate=0.25,
        base_rounds=6,
        expert_rounds=2,
        metrics=file,
        callback=lambda row: lengths.append((row["step"], file.read_text().count("\n") - 1)),
    )
    metrics = bundle.metrics
    assert lengths == [(step, step) for step in range(1, 14)]  # and no exchange was added
    pd.testing.assert_frame_equal(
        pd.read_csv(file).drop(columns="away"), metrics.drop(columns="away")
    )
    base = metrics.query("phase == 'base'")
    assert (
        base.loss.is_monotonic_decreasing and base.accuracy.iloc[0] < 0.6 < base.accuracy.iloc[-1]
    )
    assert (metrics.seconds > 0).all() and (base.bytes_received > 3 * 4 * 150 * 90).all()
    bundle.save(tmp_path / "base.bundle")
    pd.testing.assert_frame_equal(
        latejoin.load(tmp_path / "base.bundle").metrics, metrics.assign(seconds=np.nan)
    )


def test_held_back_records_do_not_train_the_network(stage):
    settings = stage.settings(validate=0.25, method="paper", scaling="pooled")
    bundle, site = stage.run(validate=0.25, method="paper"), stage.sites(settings)[0]
    held = site.held_back(site.records(bundle.model), settings)
    assert held.sum() == 9
    # Shuffled among themselves, they leave the scaling as it was.
    frame = stage.frames[site.name]
    frame.iloc[held, :6] = frame.iloc[held, :6].to_numpy()[::-1]
    shuffled = stage.run(validate=0.25, method="paper")
    first, second = (each.model.parts.named["network"].parameters for each in (bundle, shuffled))
    np.testing.assert_allclose(first, second, atol=1e-6)
    assert shuffled.history.assessment != bundle.history.assessment
