"""Screening, grouping and expansion as the paper has them, on the synthetic welds."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, pairwise_distances

import latejoin
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Dense, Network
from latejoin_core.models.parts import Parts
from latejoin_core.models.summaries import Prototypes
from latejoin_core.settings import Settings
from onboarding.discovery.density import density_groups, principal_components
from onboarding.expansion.adaptation import Objective
from onboarding.expansion.memory import MEMORIES, rehearsal_records

FIXED = {  # old output rows, φ
    "finetune": (False, False),
    "frozen-head": (True, False),
    "global": (True, True),
    "local": (True, True),
    "dual": (True, True),
    "lwf": (False, False),
    "ewc": (False, False),
}


@pytest.fixture(scope="module")
def expanded(paper_bundle, split):
    return {
        name: latejoin.onboard(paper_bundle, split.pool, "label", memory=name) for name in FIXED
    }


def accuracies(bundle, test):
    right = bundle.predict(test.drop(columns="label")).prediction == test.label
    new = test.label.str.startswith("damaged")
    return right[~new].mean(), right[new].mean()


def test_equation_4_adds_the_weighted_mean_loss_of_prototypes_injected_at_phi():
    # φ(x) = 2x, and both outputs start at zero, so each class has probability 1/2.
    network = Network.of(
        [Dense(np.array([[2.0]]), np.zeros(1)), Dense(np.zeros((1, 2)), np.zeros(2))]
    )
    model = SimpleNamespace(
        classes=("old",),
        settings=Settings(prototype_weight=0.5),
        parts=Parts().adding(
            Prototypes(np.array([[1.0], [5.0]]), np.array([0, 0]), np.array([3, 3]))
        ),
    )
    objective = Objective(model, MEMORIES["global"], network, np.array([[2.0]]), np.array([1]))
    old_weight, new_weight, old_bias, new_bias = objective.gradient(np.array([0])).tolist()
    assert new_weight == (0.5 - 1) * 4 + 0.5 * (0.5 * 1 + 0.5 * 5) / 2
    assert new_bias == (0.5 - 1) + 0.5 * 0.5
    assert old_weight == old_bias == 0


@pytest.mark.parametrize("memory", FIXED)
@pytest.mark.slow
def test_fixed_weights_stay_bit_identical_and_the_others_move(paper_bundle, expanded, memory):
    before, after = (
        paper_bundle.model.parts[Network].layers,
        expanded[memory].bundle.model.parts[Network].layers,
    )

    def same(old, new):
        return all(a.tobytes() == b.tobytes() for a, b in zip(old, new, strict=True))

    old_rows = (after[-1].weight[:, :6], after[-1].bias[:6])
    assert (same(before[-1], old_rows), same(before[0], after[0])) == FIXED[memory]
    assert not same(before[1], after[1])
    assert same(before[0], expanded[memory].bundle.model.parts[Experts].encoder.layers[0])


@pytest.mark.filterwarnings("ignore:In learning the new classes")
def test_fine_tuning_forgets_and_replay_does_not(expanded, split):
    old = {name: accuracies(result.bundle, split.test)[0] for name, result in expanded.items()}
    assert old["finetune"] < 0.5
    assert min(old["global"], old["local"], old["dual"]) > 0.8
    assert accuracies(expanded["dual"].bundle, split.test)[1] > 0.8


@pytest.mark.filterwarnings("ignore:In learning the new classes")
def test_an_expansion_warns_of_the_classes_that_it_forgot(expanded, paper_bundle, split):
    test = split.test[split.test.label.isin(paper_bundle.classes)]
    warned = {}
    for memory, result in expanded.items():
        text = "".join(warning for warning in result.warnings if "forgotten" in warning)
        assert "".join(result.bundle.doubts) == text
        kept = (result.bundle.predict(test).prediction == test.label).groupby(test.label).mean()
        warned[memory] = {name for name in kept.index if f"'{name}'" in text}
        assert set(kept.index[kept < 0.1]) <= warned[memory] <= set(kept.index[kept < 0.6])
    assert warned["finetune"] and not warned["dual"]


def test_discovery_adds_outputs_after_the_old_ones_and_the_screen_learns_them(paper_bundle, split):
    pool = split.pool.drop(columns="label")
    result = latejoin.onboard(paper_bundle, pool)
    assert result.memory == "dual"
    assert result.bundle.classes == [*paper_bundle.classes, "new-1", "new-2", "new-3"]
    assert result.bundle.history.changes[0].parent == paper_bundle.digest
    grouped = result.assignments.group.str.fullmatch(r"new-\d")
    assert adjusted_rand_score(split.pool.label[grouped], result.assignments.group[grouped]) > 0.8
    assert paper_bundle.predict(pool[grouped]).unfamiliar.all()
    assert result.bundle.predict(pool[grouped]).unfamiliar.mean() < 0.3


@pytest.mark.parametrize(("novel", "reason"), [(0, "no record was flagged"), (3, "only 3 were")])
def test_finding_nothing_is_a_normal_outcome(paper_bundle, split, novel, reason):
    familiar, pool = split.sites["site-a"], split.pool
    accepted = familiar[~paper_bundle.predict(familiar).unfamiliar]
    damaged = pool[pool.label.str.startswith("damaged")]
    result = latejoin.onboard(paper_bundle, pd.concat([accepted, damaged[:novel]]))
    assert reason in result.finding
    assert (result.groups, result.bundle.classes) == ([], paper_bundle.classes)


@pytest.mark.parametrize(
    ("withhold", "retain", "best"),
    [
        ((), 0, "global"),
        (("prototypes",), 3, "local"),
        (("prototypes",), 0, "ewc"),
        (("prototypes", "fisher"), 0, "lwf"),
    ],
)
@pytest.mark.slow
def test_the_default_memory_follows_from_the_two_permissions(split, quick, withhold, retain, best):
    sites = list(split.sites.values())
    base = latejoin.federate(sites, method="paper", engine="inprocess", withhold=withhold, **quick)
    result = latejoin.onboard(base, split.pool, "label", retain=retain, adaptation_rounds=1)
    assert result.memory == best
    assert result.bundle.model.settings.retain == 3  # the next site has its own policy
    missing = "'prototypes' release" if withhold else "--retain 0 forbids"
    with pytest.raises(latejoin.InputError, match=missing):
        latejoin.onboard(base, split.pool, "label", memory="dual", retain=retain)


def test_prototypes_are_not_injected_into_a_representation_that_moved(expanded, split):
    with pytest.raises(latejoin.InputError, match="has since moved"):
        latejoin.onboard(expanded["finetune"].bundle, split.pool, memory="global")


def test_under_site_scaling_the_expanded_bundle_keeps_the_joining_sites_scaler(split, quick):
    sites = list(split.sites.values())
    base = latejoin.federate(sites, method="paper", engine="inprocess", scaling="site", **quick)
    scaler = latejoin.onboard(base, split.pool, "label", adaptation_rounds=1).bundle.model.scaler
    np.testing.assert_allclose(scaler.means, split.pool[base.features].mean())


def test_rehearsal_takes_up_to_b_of_each_label():
    labels = np.array([0] * 9 + [2] * 2)
    drawn = rehearsal_records(labels, 3, np.random.default_rng(0))
    assert len(set(drawn)) == 5
    assert np.bincount(labels[drawn]).tolist() == [3, 0, 2]


def test_grouping_is_scikit_learns_pca_and_dbscan_at_the_sixth_neighbour():
    random = np.random.default_rng(3)
    points = random.normal(size=(90, 12)) + 6 * random.normal(size=(3, 12)).repeat(30, axis=0)
    reduced = PCA(4).fit_transform(points)
    radius = np.percentile(np.sort(pairwise_distances(reduced), axis=1)[:, 5], 60)
    expected = DBSCAN(eps=radius, min_samples=6).fit_predict(reduced)
    found = density_groups(principal_components(points, 4), Settings(), random)
    assert adjusted_rand_score(expected, found) == 1
    assert ((expected < 0) == (found < 0)).all()


def test_many_identical_points_are_grouped_without_a_neighbour_matrix():
    points = np.repeat([[0.0, 0.0], [5.0, 5.0]], [40_000, 20_000], axis=0)
    groups = density_groups(points, Settings(), np.random.default_rng(0))
    assert groups.tolist() == [0] * 40_000 + [1] * 20_000
