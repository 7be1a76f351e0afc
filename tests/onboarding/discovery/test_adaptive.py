"""Discovery from end to end, on synthetic classes whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.evaluation.datasets import Shares, deal, digits, welds
from latejoin_core.evaluation.scoring import evaluate
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.network import Network
from latejoin_core.storage.archive import digest
from latejoin_core.tables import read_table

KNOWN = {"a": 8, "b": 8, "c": 8, "d": 8}


class Plant:
    """Round classes about nine deviations apart."""

    def __init__(self, width=12, seed=0):
        self.random = np.random.default_rng(seed)
        axes = np.linalg.qr(self.random.normal(size=(width, 8)))[0].T
        self.centres = dict(zip("abcdwxyz", (6.5 + width / 30) * axes, strict=True))

    def draw(self, counts, spread=1.0):
        labels = np.repeat(list(counts), list(counts.values()))
        values = np.array([self.centres[name] for name in labels])
        values += spread * self.random.normal(size=values.shape)
        return pd.DataFrame(values).add_prefix("f").assign(label=labels)

    def federate(self, counts=KNOWN, **settings):
        settings = settings or {"statistics_only": True}
        sites = [self.draw(counts) for _ in range(3)]
        return latejoin.federate(sites, engine="inprocess", **settings)

    def accuracy(self, bundle, names):
        return score(bundle, self.draw(dict.fromkeys(names, 50))).accuracy


def score(bundle, test):
    return evaluate(bundle, read_table(test, label="label", features=bundle.features))


def onboard(base, *parts, **options):
    pool = pd.concat(parts, ignore_index=True)
    return latejoin.onboard(base, pool.drop(columns="label"), **options)


def sizes(result):
    return [group.size for group in result.groups]


@pytest.fixture
def plant():
    return Plant()


@pytest.fixture
def base(plant):
    return plant.federate()


def test_new_conditions_are_found_and_the_old_ones_kept(plant, base):
    result = onboard(base, plant.draw(KNOWN | {"x": 30, "y": 20}))
    assert sizes(result) == [30, 20] and result.bundle.classes[:4] == base.classes
    assert min(group.stability for group in result.groups) > 0.9
    assert plant.accuracy(result.bundle, "abcdxy") > 0.98


def test_a_familiar_pool_opens_nothing(plant, base):
    result = onboard(base, plant.draw(dict.fromkeys("abcd", 30)))
    assert digest(result.bundle.model) == digest(base.model)
    assert "false-alarm level" in result.finding


@pytest.mark.slow
def test_the_screen_passes_the_stated_share_and_the_quantile_moves_it(plant):
    base, test = plant.federate(dict.fromkeys("abcd", 60)), plant.draw(dict.fromkeys("abcd", 500))
    for quantile in (0.8, 0.95):
        passed = 1 - base.predict(test, quantile=quantile).unfamiliar.mean()
        assert passed == pytest.approx(quantile, abs=0.03)


def test_an_expanded_bundle_finds_its_new_classes_familiar(plant, base):
    expanded = onboard(base, plant.draw(KNOWN | {"x": 30})).bundle
    fresh, unseen = plant.draw(dict.fromkeys("abcdx", 200)), plant.draw({"y": 100})
    assert base.predict(fresh[fresh.label == "x"]).unfamiliar.mean() > 0.9
    assert expanded.predict(fresh).unfamiliar.groupby(fresh.label).mean().max() < 0.15
    assert expanded.predict(unseen).unfamiliar.mean() > 0.9


@pytest.mark.slow
def test_confidence_is_as_high_as_accuracy_where_classes_overlap(plant):
    sites = [plant.draw(dict.fromkeys("abcd", 60), spread=4) for _ in range(3)]
    base = latejoin.federate(sites, engine="inprocess", statistics_only=True)
    test = plant.draw(dict.fromkeys("abcd", 1000), spread=4)
    judged = base.predict(test)
    correct = judged.prediction == test.label
    assert 0.5 < correct.mean() < 0.85
    for half in (judged.confidence < 0.7, judged.confidence >= 0.7):
        assert judged.confidence[half].mean() == pytest.approx(correct[half].mean(), abs=0.06)


@pytest.mark.slow
def test_three_late_sites_each_add_only_what_is_new(plant, base):
    seen, bundle = dict(KNOWN), base
    for name in "xyz":
        result = onboard(bundle, plant.draw(seen | {name: 25}))
        assert sizes(result) == [25]
        seen[name], bundle = 25, result.bundle
    assert bundle.classes[4:] == ["new-1", "new-2", "new-3"]
    assert plant.accuracy(bundle, "abcdxyz") > 0.98


def test_one_tight_group(plant, base):
    result = onboard(base, plant.draw(KNOWN), plant.draw({"x": 25}, spread=0.01))
    assert sizes(result) == [25] and plant.accuracy(result.bundle, "abcd") > 0.98


@pytest.mark.parametrize("stuck", ["a", "y"], ids=["at a familiar reading", "at a strange one"])
@pytest.mark.slow
def test_a_stuck_sensor_is_reported_and_opens_no_class(plant, base, stuck):
    copies = pd.concat([plant.draw({stuck: 1})] * 300)
    alone = onboard(base, plant.draw(KNOWN), copies)
    assert not alone.groups and any("299 records" in warning for warning in alone.warnings)
    beside = onboard(base, plant.draw(KNOWN | {"x": 25}), copies)
    assert len(beside.groups) == 1 and plant.accuracy(beside.bundle, "abcdx") > 0.98


def test_a_wild_outlier_joins_nothing(plant, base):
    wild = plant.draw({"x": 1}, spread=1e6)
    assert not onboard(base, plant.draw(KNOWN), wild).groups
    result = onboard(base, plant.draw(KNOWN | {"x": 25}), wild)
    assert sizes(result) == [25] and plant.accuracy(result.bundle, "abcdx") > 0.98


def test_a_pool_of_three_records_is_too_few(plant, base):
    result = onboard(base, plant.draw({"x": 3}))
    assert digest(result.bundle.model) == digest(base.model)
    assert "a group takes 5" in result.finding


@pytest.mark.filterwarnings("ignore:.*sensor drift")
def test_a_wholly_novel_pool_gives_groups_that_wait_for_a_name(plant, base):
    """No known class is in sight, so they could as well be known ones at a site that differs."""
    result = onboard(base, plant.draw({"x": 30, "y": 20}))
    assert not result.groups and [group.size for group in result.undecided] == [30, 20]
    named = latejoin.rename(result.bundle, {"group-1": "x", "group-2": "y"})
    assert plant.accuracy(named, "abcdxy") > 0.98


@pytest.mark.filterwarnings("ignore:.*sensor drift")
def test_a_large_tight_group_alone_leaves_the_old_classes_familiar(plant, base):
    expanded = onboard(base, plant.draw({"x": 400}, spread=0.05), groups=1).bundle
    assert len(expanded.classes) == 5
    assert expanded.predict(plant.draw(dict.fromkeys("abcd", 200))).unfamiliar.mean() < 0.15


@pytest.mark.slow
def test_more_features_than_records():
    plant = Plant(width=300)
    result = onboard(plant.federate(), plant.draw(KNOWN | {"x": 24, "y": 20}))
    assert sizes(result) == [24, 20] and plant.accuracy(result.bundle, "abcdxy") > 0.98


@pytest.mark.slow
def test_very_unequal_classes(plant):
    base = plant.federate({"a": 300, "b": 30, "c": 3, "d": 3})
    result = onboard(base, plant.draw({"a": 100, "b": 5, "x": 200, "y": 10}))
    assert sizes(result) == [200, 10] and plant.accuracy(result.bundle, "abcdxy") > 0.97


@pytest.mark.slow
def test_a_large_pool_shows_a_rare_condition_and_invents_none(plant, base):
    familiar = plant.draw(dict.fromkeys("abcd", 5000))
    assert not onboard(base, familiar).groups
    plant.centres["x"] *= 3
    assert sizes(onboard(base, familiar, plant.draw({"x": 100}))) == [100]


@pytest.mark.slow
def test_a_condition_rarer_than_the_familiar_outliers_is_found_by_its_valley():
    plant = Plant(width=50)
    base, familiar = plant.federate(), plant.draw(dict.fromkeys("abcd", 20_000))
    plant.centres["x"] *= 0.8
    result = onboard(base, familiar, plant.draw({"x": 80}))
    assert sizes(result) == [pytest.approx(80, abs=8)]
    assert any("so rare" in warning for warning in result.warnings)


def test_a_single_feature():
    random = np.random.default_rng(0)

    def draw(*centres):
        labels = np.repeat(centres, 20)
        return pd.DataFrame({"f": labels + random.normal(size=len(labels)), "label": labels})

    base = latejoin.federate([draw(0, 10), draw(0, 10)], engine="inprocess", statistics_only=True)
    assert sizes(onboard(base, draw(0, 10, 30))) == [20]


@pytest.mark.parametrize("count", [0, 1, 2, 4])
def test_a_given_count_is_kept(plant, base, count):
    assert len(onboard(base, plant.draw(KNOWN | {"x": 30, "y": 20}), groups=count).groups) == count


def test_a_count_forced_on_a_familiar_pool_draws_a_warning(plant, base):
    result = onboard(base, plant.draw(KNOWN), groups=1)
    assert len(result.groups) == 1 and any("no evidence" in text for text in result.warnings)


@pytest.mark.parametrize("count", [-1, 1.5, 50])
def test_an_impossible_count_is_refused(plant, base, count):
    with pytest.raises(latejoin.InputError, match="group"):
        onboard(base, plant.draw(KNOWN), groups=count)


def partly_labelled(pool, names, each=2):
    kept = pool.label.isin(list(names)) & (pool.groupby("label").cumcount() < each)
    return pool.assign(label=pool.label.where(kept, ""))


def test_a_few_labels_name_their_groups_and_the_rest_is_discovered(plant, base):
    pool = partly_labelled(plant.draw(KNOWN | {"x": 30, "y": 20, "z": 25}), "xy")
    result = latejoin.onboard(base, pool, label="label")
    assert [(group.name, group.size) for group in result.groups] == [
        ("x", 30),
        ("y", 20),
        ("new-1", 25),
    ]


def test_labels_join_what_discovery_would_keep_apart(plant, base):
    pool = partly_labelled(plant.draw(KNOWN | {"x": 30, "y": 20}), "xy").replace({"y": "x"})
    assert sizes(latejoin.onboard(base, pool, label="label")) == [50]


def test_one_label_opens_a_class_that_the_test_would_not(plant, base):
    pool = partly_labelled(plant.draw(dict.fromkeys("abcd", 30) | {"x": 3}), "x", each=1)
    assert sizes(latejoin.onboard(base, pool, label="label")) == [3]


@pytest.mark.slow
def test_a_blank_label_column_is_no_labels(plant, base):
    pool = plant.draw(KNOWN | {"x": 30})
    blank = latejoin.onboard(base, pool.assign(label=""), label="label")
    assert blank.bundle.digest == onboard(base, pool).bundle.digest


@pytest.mark.slow
def test_a_memory_hands_the_decision_to_the_network(plant, quick):
    base, pool = plant.federate(**quick), plant.draw(KNOWN | {"x": 30})
    model = onboard(base, pool, memory="dual").bundle.model
    inputs = model.scaler.transform(pool.drop(columns="label").to_numpy())
    np.testing.assert_array_equal(model.logits(inputs), model.parts[Network].outputs(inputs))
    assert onboard(base, pool).bundle.model.classifier_kind == "centres"


@pytest.mark.filterwarnings("ignore:Without the release")
@pytest.mark.slow
def test_without_any_release_the_network_and_experts_do_the_job(plant):
    base = plant.federate(withhold="moments,prototypes,fisher")
    assert base.model.parts.get(Gaussians) is None
    assert not onboard(base, plant.draw(dict.fromkeys("abcd", 30))).groups
    result = onboard(base, plant.draw(KNOWN | {"x": 30, "y": 30}))
    assert len(result.groups) == 2 and plant.accuracy(result.bundle, "abcdxy") > 0.9


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.slow
def test_the_synthetic_welds_give_their_three_conditions(seed):
    dealt = deal(welds(), Shares(), seed)
    base = latejoin.federate(list(dealt.sites.values()), engine="inprocess", statistics_only=True)
    result = onboard(base, dealt.pool)
    assert len(result.groups) == 3 and score(result.bundle, dealt.test).new_accuracy > 0.85


@pytest.mark.slow
def test_digits_do_not_regress():
    """Real records. The three new digits overlap, and two of them share a group in half of all
    draws. Such a draw scores about 0.6 and any other about 0.77, so one of three may do so.
    """
    figures = []
    for seed in range(3):
        dealt = deal(digits(), Shares(site=18, pool_old=12, pool_new=48, test=40), seed)
        base = latejoin.federate(
            list(dealt.sites.values()), engine="inprocess", statistics_only=True
        )
        after = score(onboard(base, dealt.pool).bundle, dealt.test)
        figures.append((after.old_accuracy, after.new_accuracy))
    old, new = np.mean(figures, axis=0)
    assert old > 0.92 and new > 0.70
