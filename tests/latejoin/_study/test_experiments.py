"""The study's shortcuts must give what a user gets from `onboard` and `predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.neighbors import NearestCentroid

import latejoin
from latejoin._study import experiments, stages
from latejoin._study.design import design_study
from latejoin._study.expanders import expanded
from latejoin._study.matching import grouping_outcome, majority_names, one_to_one_share
from latejoin._study.screens import screened
from latejoin_core.evaluation.datasets import welds
from latejoin_core.models.network import Network, represent
from onboarding.discovery.outcome import from_labels

SEED = 11
SETTINGS = {"base_rounds": 4, "expert_rounds": 3, "adaptation_rounds": 2}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    trial = design_study(welds(), tmp_path_factory.mktemp("study"), settings=SETTINGS).trial(SEED)
    trial.federate("paper")
    trial.scaled("pooled").federate("paper")
    trial.scaled("pooled").federate("adaptive")
    return trial


def read_at(site, bundle):
    """The bundle, standardizing by hand with this site's own mean and deviation."""
    scaler = replace(bundle.model.scaler, means=site.values.mean(0), scales=site.values.std(0))
    return replace(bundle, model=replace(bundle.model, scaler=scaler))


def stranger(table):
    """With the late classes further out, so that every method finds some group."""
    late = np.char.startswith(table.labels.astype(str), "damaged")
    return replace(table, values=table.values * np.where(late, 1.2, 1)[:, None])


def accuracy(bundle, records, names=None):
    predicted = bundle.predict(records.drop(columns="label")).prediction
    return (predicted.replace(names or {}) == records.label).mean()


@pytest.mark.slow
def test_the_split_is_that_of_section_5(trial):
    tables = [*trial.sites.values(), trial.pool, trial.test]
    assert [len(table) for table in tables] == [36, 36, 36, 108, 54]
    assert np.isin(trial.pool.labels, trial.late).sum() == 72
    assert len(np.unique(np.concatenate([table.values for table in tables]), axis=0)) == 270


@pytest.mark.parametrize("memory", ["dual", "ewc"])
def test_table_2a_is_section_3_2_on_what_onboard_gives(trial, memory):
    rows = experiments.verified(trial, memory)
    assert len({row["arrived"] for row in rows}) == 7
    base, arrived = latejoin.load(trial.bundle_path("paper")), trial.late[::2]
    pool, test = trial.pool.frame(), trial.test.frame()
    pool = pool[pool.label != trial.late[1]]
    after = latejoin.onboard(base, pool, label="label", memory=memory, seed=SEED).bundle
    old, new = test[~test.label.isin(trial.late)], test[test.label.isin(arrived)]
    before, kept = (
        np.mean([accuracy(read_at(site, bundle), old) for site in trial.sites.values()])
        for bundle in (base, after)
    )
    row = next(row for row in rows if row["arrived"] == " + ".join(arrived))
    assert [row[name] for name in ("base", "old", "forgetting", "joining", "new")] == pytest.approx(
        [before, kept, before - kept, accuracy(after, old), accuracy(after, new)]
    )


@pytest.mark.parametrize(("method", "configuration"), [("paper", "local"), ("adaptive",) * 2])
@pytest.mark.slow
def test_table_2b_is_what_onboard_gives_without_labels(trial, method, configuration):
    trial = replace(trial.scaled("pooled"), pool=stranger(trial.pool), test=stranger(trial.test))
    (row,) = experiments.autonomous(trial, configuration)
    pool, test = trial.pool.frame(), trial.test.frame()
    memory = configuration if method == "paper" else None
    base = latejoin.load(trial.bundle_path(method))
    result = latejoin.onboard(base, pool.drop(columns="label"), memory=memory, seed=SEED)
    groups = result.assignments.group
    names = {own.name: pool.label[groups == own.name].mode()[0] for own in result.groups}
    late = test.label.isin(trial.late)
    assert row["groups"] == len(names) > 0
    assert row["new"] == pytest.approx(accuracy(result.bundle, test[late], names))
    assert row["old"] == pytest.approx(accuracy(result.bundle, test[~late]))


def test_the_papers_chain_of_stages_is_the_autonomous_procedure(trial):
    trial = trial.scaled("pooled")
    assert stages.chain(trial, "experts+dbscan+dual") == experiments.autonomous(trial, "dual")


def test_a_sweep_changes_the_weight_of_its_reference(trial):
    faint, strong = (experiments.verified(trial, "lwf", weight) for weight in (1e-12, 1e4))
    assert faint == experiments.verified(trial, "finetune") != strong


def test_the_budget_grid_trains_on_n_and_b_records(trial, monkeypatch):
    seen = []

    def count(model, memory, inputs, labels, added, random):
        seen.append(np.bincount(labels).tolist())
        return model.parts.get(Network)

    monkeypatch.setattr("onboarding.expansion.retraining.adapt_network", count)
    cells = [(row["labelled"], row["retained"]) for row in experiments.budget(trial, "local")]
    assert cells == [(n, b) for n in range(1, 7) for b in range(7)]
    assert seen == [[b] * 6 + [n] * 3 for n, b in cells]


def test_confidence_scores_and_their_screening_figures(trial):
    arrival = trial.scaled("pooled").arrival("paper")

    def energy(table):
        logits = arrival.model.logits(arrival.model.scaler.transform(table.values))
        return -torch.tensor(logits).double().logsumexp(1).numpy()

    softmax = torch.tensor(arrival.model.logits(arrival.inputs)).double().softmax(1)
    np.testing.assert_allclose(screened(arrival, "softmax")[0], -softmax.amax(1))
    novel, familiar = energy(arrival.pool)[arrival.novel], energy(arrival.pool)[~arrival.novel]
    threshold = np.mean([np.quantile(energy(site), 0.95) for site in arrival.sites])
    (row,) = experiments.screening(trial.scaled("pooled"), "energy")
    assert row["auroc"] == pytest.approx((novel[:, None] > familiar).mean())
    assert row["matched_recall"] == (novel > np.quantile(familiar, 0.9)).mean()
    assert row["recall"] == (novel > threshold).mean()
    assert row["acceptance"] == pytest.approx((familiar <= threshold).mean())


def test_nearest_mean_is_nearest_centroid_on_everybodys_records(trial):
    arrival = trial.scaled("pooled").arrival("paper")
    model, late = arrival.model, arrival.pool.take(arrival.novel)
    known = pd.concat([table.frame() for table in (*arrival.sites, late)])
    inputs = model.scaler.transform(known[list(model.features)].to_numpy())
    points = represent(model.parts[Network].encoder, np.concatenate([inputs, arrival.inputs]))
    labels = from_labels(model, known.label.to_numpy()).labels
    expected = NearestCentroid().fit(points[: len(known)], labels).predict(points[len(known) :])
    logits = expanded(arrival, "nearest-mean", from_labels(model, arrival.pool.labels).labels)
    assert np.array_equal(logits(arrival.inputs).argmax(axis=1), expected)


def test_majority_forgives_a_split_condition_and_one_to_one_does_not():
    truth = np.array([*"aaaabbb", "old", "old"], dtype=object)
    groups = np.array([0, 0, 1, 1, 2, 2, -1, 2, -1])
    assert majority_names(groups, truth) == ["a", "a", "b"]
    assert one_to_one_share(groups, truth, ["a", "b"]) == 4 / 7
    assert not grouping_outcome(groups, truth, ["a", "b"])["one_to_one"]
    exact = grouping_outcome(np.array([1, 1, 1, 1, 0, 0, -1, -1, -1]), truth, ["a", "b"])
    assert exact == {"groups": 2, "one_to_one": True, "ari": 1.0}
    assert grouping_outcome(np.full(9, -1), truth, ["a", "b"])["ari"] is None


def test_very_many_late_classes_get_a_sample_of_arrivals():
    late = [f"class {number:02}" for number in range(40)]
    patterns = experiments.arrival_patterns(late)
    assert len(set(patterns)) == 31
    assert tuple(late) in patterns
