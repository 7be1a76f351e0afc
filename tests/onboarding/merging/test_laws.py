"""The laws of merging, over families of bundles with random chains, verdicts and merges."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latejoin
from latejoin_core.storage.archive import digest

pytestmark = [pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning"), pytest.mark.slow]

LATE = ["crack", "leak", "wear"]
MATCHES = st.sampled_from(["name", "similar"])


class Family(list):
    def __repr__(self):  # a failure would otherwise print every array
        return f"<{len(self)} bundles>"


@pytest.fixture(scope="module")
def family(base, records):
    """Each member with its ancestors. Few pools and names, so that they often recur."""
    random, members = np.random.default_rng(2), [(base, [])]
    while len(members) < 40:
        parent, line = members[random.integers(len(members))]
        other, other_line = members[random.integers(len(members))]
        action, added = (
            random.choice(["onboard"] * 3 + ["rename"] * 2 + ["drop", "merge"]),
            parent.history.added,
        )
        if action == "onboard":
            seed = int(random.integers(10))
            names = {name: random.choice([name, "new-1", f"{name} {seed}"]) for name in LATE}
            pool = records(seed, *LATE[seed % 3 :][:2], **names)
            child = latejoin.onboard(parent, pool, "label").bundle
        elif action == "merge":
            child = latejoin.merge([parent, other], random.choice(["name", "similar"])).bundle
            line = [*line, other, *other_line]
        elif not added:
            child = latejoin.rename(parent, {parent.classes[1]: random.choice(["warm", "leak"])})
        elif action == "drop":
            child = latejoin.rename(parent, drop=[random.choice(added)])
        else:
            name = random.choice([*LATE, parent.classes[0]])
            child = latejoin.rename(parent, {random.choice(added): name})
        members.append((child, [*line, parent]))
    return Family(members)


def some(data, family, least, most):
    places = st.lists(st.integers(0, len(family) - 1), min_size=least, max_size=most)
    return [family[place][0] for place in data.draw(places)]


@given(st.data(), MATCHES)
@settings(max_examples=25)
def test_the_order_of_the_bundles_does_not_matter(family, data, match):
    bundles = some(data, family, 2, 4)
    shuffled = data.draw(st.permutations(bundles))
    merged, again = (latejoin.merge(each, match).bundle for each in (bundles, shuffled))
    assert merged.digest == again.digest


@given(st.data(), MATCHES)
@settings(max_examples=25)
def test_a_bundle_merged_with_itself_or_its_ancestors_is_what_it_shares(family, data, match):
    bundle, line = family[data.draw(st.integers(1, len(family) - 1))]
    elders = [line[at] for at in data.draw(st.lists(st.integers(0, len(line) - 1), max_size=3))]
    merged = latejoin.merge([*elders, bundle, bundle], match).bundle
    assert merged.digest == latejoin.merge([bundle], match).bundle.digest
    assert latejoin.merge([merged, bundle], match).bundle.digest == merged.digest
    assert not merged.history.site_private


@given(st.data(), MATCHES)
@settings(max_examples=40)
def test_merging_in_steps_equals_merging_at_once(family, data, match):
    first, second = some(data, family, 2, 3), some(data, family, 1, 2)
    steps = [latejoin.merge(each, match).bundle for each in (first, second)]
    merged, at_once = (latejoin.merge(each, match).bundle for each in (steps, first + second))
    assert merged.classes == at_once.classes
    assert digest(merged.model) == digest(at_once.model)


@given(st.lists(st.integers(0, 50), min_size=2, max_size=6))
@settings(max_examples=8)
def test_what_was_inherited_counts_once_however_deep_the_chains(base, records, parents):
    bundles, pools = [base], [records(seed, "crack", each=5 + seed) for seed in range(len(parents))]
    for pool, parent in zip(pools, parents, strict=True):
        bundles.append(latejoin.onboard(bundles[parent % len(bundles)], pool, "label").bundle)
    model = latejoin.merge(bundles).bundle.model
    cracks = np.vstack([pool[pool.label == "crack"].drop(columns="label") for pool in pools])
    assert model.counts.tolist() == [*base.model.counts, len(cracks)]
    inputs = base.model.inputs(cracks)
    errors = model.classifier.spaces[0].moments.means[-1] - inputs.mean(axis=0)
    assert (np.abs(errors) < 5 * inputs.std(axis=0).max() / np.sqrt(len(inputs))).all()
