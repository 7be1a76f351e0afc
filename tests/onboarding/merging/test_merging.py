import json

import numpy as np
import onnxruntime
import pytest

import latejoin
from latejoin import InputError
from latejoin_core.models.network import Network
from onboarding.expansion.deferred import with_network
from onboarding.expansion.memory import MEMORIES, allowed_memories
from onboarding.fleet.side_by_side import side_by_side
from onboarding.merging.release import UNCONFIRMED
from onboarding.merging.sharing import shared

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


@pytest.fixture(scope="module")
def a(base, site):
    return site(base, 1, "crack", "leak")


@pytest.fixture(scope="module")
def b(base, site):
    """It calls a crack a split."""
    return site(base, 2, "crack", "wear", crack="split")


def test_names_join_classes_and_a_likely_pair_is_listed(a, b):
    result = latejoin.merge([a, b])
    assert result.bundle.classes[3:] == ["crack", "leak", "split", "wear"]
    [pair] = result.pairs
    assert (pair.first, pair.second) == ("'crack' of bundle 1", "'split' of bundle 2")
    assert pair.distance < pair.limit and pair.joined_as is None
    assert len(latejoin.merge([a, latejoin.rename(b, {"split": " CRACK"})]).bundle.classes) == 6


def test_two_names_that_people_chose_are_not_called_one_condition(a, b, base, site):
    [warning] = latejoin.merge([a, b]).warnings
    assert warning.startswith("2 of the bundles are site-private") and "--site" in warning
    assert latejoin.merge([shared(a)[0], shared(b)[0]]).warnings == []
    unnamed = site(base, 2, "crack", crack="new-1")
    assert "look like one condition" in latejoin.merge([a, unnamed]).warnings[0]


def test_one_condition_at_many_sites_gets_one_warning(base, site):
    sites = [site(base, seed, "crack", crack="new-1") for seed in range(7)]
    [warning] = latejoin.merge(shared(each)[0] for each in sites).warnings
    assert "and 3 more look like one condition" in warning


def test_similar_joins_one_condition_under_two_names_and_the_threshold_knows_it(a, b, records):
    result = latejoin.merge([a, b], "similar")
    assert result.made_of["crack"] == ["'crack' of bundle 1", "'split' of bundle 2"]
    test = records(9, "crack", "leak", "wear", each=100, known=100)
    predicted = result.bundle.predict(test)
    assert (predicted.prediction == test.label).mean() > 0.98
    assert 0.9 < 1 - predicted.unfamiliar.mean() < 0.995
    assert predicted.unfamiliar.groupby(test.label).mean().max() < 0.2


def test_two_groups_are_not_joined_for_their_number(base, site, accuracy):
    first, second = site(base, 1, "crack", crack="new-1"), site(base, 2, "wear", wear="new-1")
    for match in ("name", "similar"):
        result = latejoin.merge([first, second], match)
        assert result.bundle.history.unnamed == ("new-1", "new-2")
        names = {"crack": "new-1", "wear": "new-2"}
        if result.made_of["new-1"] != ["'new-1' of bundle 1"]:
            names = {"crack": "new-2", "wear": "new-1"}
        assert accuracy(result.bundle, "crack", "wear", **names) > 0.98


def test_one_name_on_two_conditions_is_joined_with_a_warning(a, base, site):
    result = latejoin.merge([a, site(base, 2, "wear", wear="leak")])
    assert result.bundle.classes[3:] == ["crack", "leak"]
    assert "look like two conditions" in result.warnings[0]


def test_classes_that_one_site_kept_apart_stay_apart(a, base, site):
    twin = site(a, 3, "crack", crack="twin")
    merged = latejoin.merge([twin, site(base, 4, "wear")], "similar").bundle
    assert merged.classes[3:] == ["crack", "leak", "twin", "wear"]


def test_similar_allows_for_how_the_sites_differ(base, records):
    def uneven(seed, **called):
        table = records(seed, "crack", *called.keys() - {"crack"}, each=60, known=30, **called)
        moves = np.random.default_rng(seed).normal(scale=0.8, size=(6, 6))
        table.iloc[:, :6] += moves[table.label.factorize()[0]]
        return latejoin.onboard(base, table, "label").bundle

    result = latejoin.merge(
        [uneven(1, leak="leak"), uneven(2, crack="split", wear="wear")], "similar"
    )
    assert result.bundle.classes[3:] == ["crack", "leak", "wear"]


def test_verdicts_on_an_inherited_class_reach_the_other_branch(a, site):
    refined = site(a, 5, "crack", "leak")
    named = latejoin.rename(a, {"crack": "split", "hot": "warm"}, drop=["leak"])
    result = latejoin.merge([refined, named])
    assert result.bundle.classes == ["calm", "warm", "loud", "split"]
    assert result.bundle.model.counts[-1] == 40
    assert "warm" in next(iter(result.bundle.history.sites.values())).records
    assert "another of the bundles dropped it" in result.warnings[0]
    disputed = latejoin.merge([named, latejoin.rename(a, {"crack": "fissure"})])
    assert any("was named 'split' in another" in warning for warning in disputed.warnings)


def test_two_readings_of_one_pool_count_once(a, base, site):
    result = latejoin.merge([a, site(base, 1, "crack", "leak", leak="crack")])
    assert result.bundle.model.counts[3:].sum() == 40
    assert "Only one reading was counted" in result.warnings[-2]


@pytest.mark.slow
def test_strangers_are_refused_with_the_reason(a, base, federation, trained, records):
    narrow = latejoin.onboard(base, records(3, "wear"), "label", without=["u"]).bundle
    for other, reason in [
        (federation(7, statistics_only=True), "no common ancestor"),
        (trained["paper"], "different methods, adaptive and paper"),
        (narrow, "only one has 'u'.*same --without"),
    ]:
        with pytest.raises(InputError, match=reason):
            latejoin.merge([a, other])
    alike = latejoin.onboard(base, records(4, "leak"), "label", without=["u"]).bundle
    assert latejoin.merge([narrow, alike]).bundle.classes[3:] == ["leak", "wear"]
    assert latejoin.audit(base, narrow, records(9, "wear")).helped == 20


def test_sensors_may_be_left_out_at_different_times(a, base, records):
    early, late = (
        latejoin.onboard(start, records(seed, "wear"), "label", without=["u"]).bundle
        for seed, start in enumerate((base, a), 3)
    )
    merged = latejoin.merge([early, late]).bundle
    assert merged.classes[3:] == ["crack", "leak", "wear"] and merged.model.counts[-1] == 40


def test_a_site_without_a_sensor_still_takes_in_the_fleets_classes(a, base, records, accuracy):
    mine = latejoin.onboard(base, records(3, "wear"), "label", without=["u"]).bundle
    merged = latejoin.merge([shared(a)[0]], site=mine).bundle
    assert merged.features == mine.features
    assert accuracy(merged, "crack", "leak", "wear") > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda a, b: ([],), "nothing to merge"),
        (lambda a, b: (a,), "are a list"),
        (lambda a, b: ([a, 3],), "got int"),
        (lambda a, b: ([a, b], "nearest"), "Choose from name, similar"),
        (lambda a, b: ([a, b], "name", a), "bundle 2 does not descend from the base"),
    ],
)
def test_bad_arguments_are_refused(a, b, arguments, message):
    with pytest.raises(InputError, match=message):
        latejoin.merge(*arguments(a, b))


def test_the_audit_follows_each_parents_classes_into_the_merge(a, b, records):
    merged, table = latejoin.merge([a, b], "similar").bundle, records(9, "crack", "leak", "wear")
    for parent, gained in ((a, "wear"), (b, "leak")):
        audit = latejoin.audit(parent, merged, table)
        assert (audit.harmed, audit.helped, set(audit.flips.after)) == (0, 20, {gained})


def test_the_command_writes_a_bundle_whose_family_inspect_shows(a, b, base, cli):
    a.save("a.bundle"), b.save("b.bundle")
    shown = cli("merge", "a.bundle", "b.bundle", "--match", "similar")
    assert "3 late conditions, 1 of them seen in more than one pool" in shown.out
    assert "'crack' of a.bundle, 'split' of b.bundle" in shown.out
    summary = json.loads(cli("merge", "b.bundle", "a.bundle", "--out", "x.bundle", "--json").out)
    assert summary["pairs"][0]["first"] == "'split' of b.bundle"
    tree = cli("inspect", "fleet.bundle").out.partition("Family tree")[2].splitlines()[1:]
    first, second = sorted([a.digest[:12], b.digest[:12]])
    starts = ["", f"├─ {first} onboard", f"│  {base.digest[:12]} the federation", f"└─ {second}"]
    assert len(tree) == 5 and all(map(str.startswith, tree, starts))
    assert cli("merge", "a.bundle", "b.bundle", "--out", "a.bundle").status == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["adaptive", "paper", "withheld"])
def test_a_merged_bundle_is_whole(kind, trained, site, records, accuracy, tmp_path):
    parents = [site(trained[kind], 1, "crack"), site(trained[kind], 2, "crack", "leak")]
    latejoin.merge(parents).bundle.save(tmp_path / "fleet.bundle")
    fleet, test = latejoin.load(tmp_path / "fleet.bundle"), records(9, "crack", "leak")
    assert digest_of_merge(parents[::-1]) == fleet.digest
    assert accuracy(fleet, "crack", "leak") > 0.9
    by_network = latejoin.Bundle(with_network(fleet).model.deciding_by(Network))
    assert accuracy(by_network, "crack", "leak") > 0.9
    assert fleet.predict(test).unfamiliar.mean() < 0.3
    lacking = {"adaptive": {"ewc"}, "paper": {"ewc"}, "withheld": {"dual", "global", "ewc"}}
    assert set(MEMORIES) - set(allowed_memories(by_network.model)) == lacking[kind]

    latejoin.export(fleet, tmp_path / "fleet.onnx", double=True)
    inputs = {"features": test[fleet.features].to_numpy()}
    [exported] = onnxruntime.InferenceSession(tmp_path / "fleet.onnx").run(["prediction"], inputs)
    assert list(exported) == list(fleet.predict(test).prediction)

    later = site(fleet, 3, "wear")
    assert accuracy(later, "wear") > 0.9
    again = latejoin.merge([later, site(trained[kind], 4, "leak")]).bundle
    assert accuracy(again, "crack", "leak", "wear") > 0.85
    sizes = {pool.trunk.widths for pool in again.sources.pools if pool.trunk}
    assert len(sizes) == (kind != "adaptive")


def digest_of_merge(bundles):
    return latejoin.merge(bundles).bundle.digest


@pytest.mark.slow
def test_similar_without_moments_says_that_it_cannot_compare(trained, site):
    parents = [site(trained["withheld"], seed, "crack", crack=f"c{seed}") for seed in (1, 2)]
    result = latejoin.merge(parents, "similar")
    assert result.bundle.classes[3:] == ["c1", "c2"]
    assert "joined by name alone" in result.warnings[0]


def test_networks_side_by_side_keep_each_ones_margins():
    random = np.random.default_rng(0)
    networks = [
        Network.glorot(widths, random) for widths in [(4, 6, 5, 4), (4, 7, 5), (4, 3, 3, 3, 4)]
    ]
    inputs = random.normal(size=(50, 4))
    logits = [network.outputs(inputs) for network in networks]
    mean = np.mean([own[:, :3] for own in logits], axis=0)
    margins = [own[:, 3:] - own[:, :3].max(axis=1, keepdims=True) for own in logits]
    expected = np.hstack([mean, np.hstack(margins) + mean.max(axis=1, keepdims=True)])
    np.testing.assert_allclose(side_by_side(networks, 3).outputs(inputs), expected, atol=1e-5)


def test_classes_that_were_opened_in_doubt_are_doubted_after_a_merge(base, b, records):
    pool = records(1, "crack", known=20, shift=3.0)
    doubted = latejoin.onboard(base, pool.drop(columns="label"), groups=1).bundle
    merged = latejoin.merge([doubted, b])
    assert doubted.doubts and merged.bundle.doubts == merged.warnings[-1:] == [UNCONFIRMED]
    with pytest.warns(latejoin.LatejoinWarning, match="drift"):
        merged.bundle.predict(records(9))
    settled = latejoin.onboard(doubted, pool, "label").bundle
    assert settled.doubts == latejoin.merge([settled, b]).bundle.doubts == []
