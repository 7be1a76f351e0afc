import warnings
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.models.summaries import Fisher, Prototypes

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

LATE = ["damaged-clean", "damaged-contaminated", "damaged-polished"]
PLACEHOLDERS = {name: f"new-{number}" for number, name in enumerate(LATE, start=1)}
KINDS = {
    "paper": {"method": "paper"},
    "adaptive": {},
    "statistics only": {"statistics_only": True},
    "no summaries": {"withhold": "moments,prototypes,fisher"},
}


@pytest.fixture(scope="module", params=KINDS)
def base(request, split, quick):
    sites = list(split.sites.values())
    return latejoin.federate(sites, engine="inprocess", **quick, **KINDS[request.param])


@pytest.fixture(scope="module")
def site(base, split):
    """Three added classes with known members, under the names that discovery would give."""
    bundle = latejoin.onboard(base, split.pool.replace({"label": PLACEHOLDERS}), "label").bundle
    return replace(bundle, history=replace(bundle.history, unnamed=bundle.history.added))


@pytest.mark.slow
def test_naming_changes_nothing_but_the_names(site, split, tmp_path):
    names = {"NEW-1 ": "new-2", "new-2": " Hairline  crack", "worn-clean": "worn"}
    latejoin.rename(site, names).save(tmp_path / "named.bundle")
    named = latejoin.load(tmp_path / "named.bundle")
    tidy = {"new-1": "new-2", "new-2": "Hairline crack", "worn-clean": "worn"}
    expected = site.predict(split.test).replace({"prediction": tidy})
    assert named.predict(split.test).equals(expected)
    assert named.history.added == ("new-2", "Hairline crack", "new-3")
    assert named.history.unnamed == ("new-3",)
    assert named.history.changes[-1].parent == site.digest
    assert named.history.changes[-1].renamed == tidy
    assert all(set(one.records) <= set(named.classes) for one in named.history.sites.values())


@pytest.mark.parametrize(
    ("names", "added"),
    [
        ({"new-1": "crack", "new-3": "Crack"}, ("crack", "new-2")),
        ({"new-1": "crack", "new-2": "crack", "new-3": "crack"}, ("crack",)),
        ({"new-2": "WORN-contaminated"}, ("new-1", "new-3")),
    ],
)
def test_merging_and_folding_match_the_records(base, site, split, names, added):
    merged = latejoin.rename(site, names)
    tidy = {old: new.lower() for old, new in names.items()}
    assert merged.classes == [*base.classes, *added]
    assert merged.history.added == added
    model, pool = merged.model, split.pool
    labels = pool.label.replace(PLACEHOLDERS).replace(tidy)
    inputs = model.scaler.transform(pool[merged.features].to_numpy())
    for place, name in enumerate(merged.classes):
        own = inputs[pool.label.isin(LATE) & (labels == name)]
        federated = base.model.counts[place] if name in base.classes else 0
        assert model.counts[place] == federated + len(own)
        if model.parts.get(Gaussians):
            earlier = base.model.parts[Gaussians].spaces[0].moments.means[place] if federated else 0
            mean = (federated * earlier + own.sum(axis=0)) / model.counts[place]
            np.testing.assert_allclose(model.parts[Gaussians].spaces[0].moments.means[place], mean)
        if model.parts.get(Prototypes):
            behind = model.parts[Prototypes].counts[model.parts[Prototypes].classes == place]
            assert behind.sum() == model.counts[place]
    before, after = site.predict(split.test), merged.predict(split.test)
    same = (before.prediction.replace(tidy) == after.prediction).mean()
    assert same == 1 if model.classifier_kind == "network" else same > 0.9
    if model.screen is model.parts.get(Experts):
        np.testing.assert_allclose(after.novelty, before.novelty)
    assert abs(after.unfamiliar.mean() - before.unfamiliar.mean()) < 0.1


def test_dropping_every_group_makes_its_records_novel_again(base, site, split):
    dropped = latejoin.rename(site, drop=["new-1", "new-2", "new-3"])
    assert dropped.classes == base.classes
    assert dropped.history.added == dropped.history.unnamed == ()
    late = split.test[split.test.label.isin(LATE)]
    novelty = dropped.predict(late).novelty
    assert novelty.median() > site.predict(late).novelty.quantile(0.75)
    if dropped.model.screen is dropped.model.parts.get(Experts):
        np.testing.assert_allclose(novelty, base.predict(late).novelty, rtol=1e-6)
    else:  # the centres are the federation's again, but the covariance keeps the pool's residuals
        means = [one.model.parts[Gaussians].spaces[0].moments.means for one in (dropped, base)]
        np.testing.assert_array_equal(*means)


@pytest.mark.slow
def test_the_next_site_can_start_from_a_merged_bundle(site, split, tmp_path):
    latejoin.rename(site, {"new-1": "crack", "new-3": "crack"}, drop="new-2").save(tmp_path / "m")
    pool = split.pool.replace({"label": {LATE[0]: "crack", LATE[2]: "crack"}})
    for memory in (None, "ewc") if Fisher in site.model.parts else (None,):
        # EWC's default weight suits a fully trained network, and holds this one rigid.
        result = latejoin.onboard(tmp_path / "m", pool, "label", memory=memory, ewc_weight=1e4)
        again = result.bundle
        assert again.classes[-2:] == ["crack", LATE[1]]
        predicted = again.predict(pool).prediction
        assert (predicted[pool.label == LATE[1]] == LATE[1]).mean() > 0.9
    assert latejoin.rename(again, {LATE[1]: "crack"}).classes[-1] == "crack"


def test_a_merged_bundle_exports(site, split, cli):
    merged = latejoin.rename(site, {"new-1": "crack", "new-3": "crack"})
    merged.save("merged.bundle")
    assert cli("export", "merged.bundle", "--out", "merged.onnx", "--double").status == 0
    session, expected = onnxruntime.InferenceSession("merged.onnx"), merged.predict(split.test)
    feed = {session.get_inputs()[0].name: split.test[merged.features].to_numpy()}
    predicted, novelty = session.run(["prediction", "novelty"], feed)
    assert list(predicted) == list(expected.prediction)
    np.testing.assert_allclose(novelty, expected.novelty, rtol=1e-3)


def test_a_merged_output_is_the_larger_of_its_parts():
    random = np.random.default_rng(0)
    network = Network((5, 8, 6, 5), random.normal(size=137).astype(np.float32))
    inputs = random.normal(size=(200, 5))
    expected = network.outputs(inputs)
    expected[:, [0, 2]] = np.maximum(expected[:, [0, 2]], expected[:, [4, 3]])
    merged = network.with_larger_outputs(np.array([4, 3]), np.array([0, 2]))
    np.testing.assert_allclose(merged.outputs(inputs), expected, atol=1e-4)


@pytest.mark.parametrize("base", ["statistics only"], indirect=True)
class TestCommand:
    @pytest.mark.parametrize(
        ("words", "message"),
        [
            ([], "Nothing to change"),
            (["new-9=x"], "no class 'new-9'"),
            (["new-1=worn", "tip"], "'tip' is not of the form OLD=NEW"),
            (["new-1= "], "is empty"),
            (["new-1=a", "--drop", "NEW-1"], "mentioned twice"),
            (["--drop", "worn-clean"], "cannot be dropped"),
            (["worn-clean=new-clean"], "cannot be merged"),
            (["worn-clean=new-1"], "give the group its name"),
            (["new-1=a", "--out", "site.bundle"], "also an input"),
        ],
    )
    def test_refusals(self, site, cli, tmp_path, words, message):
        site.save("site.bundle")
        finished = cli("rename", "site.bundle", *words)
        assert finished.status == 2
        assert message in finished.err
        assert [path.name for path in tmp_path.iterdir()] == ["site.bundle"]

    def test_it_says_what_it_did(self, site, cli):
        site.save("site.bundle")
        finished = cli("rename", "site.bundle", "new-1=gap=2", "new-2=worn-clean")
        assert finished.out.splitlines() == [
            "Folded 'new-2' into 'worn-clean'. Renamed 'new-1' to 'gap=2'.",
            "Wrote named.bundle: 8 classes. Still without a name: 'new-3'.",
        ]
        finished = cli("rename", "named.bundle", "gap=2=gap", "new-3=gap", "--out", "gap.bundle")
        assert "Merged 'gap=2' and 'new-3' as 'gap'." in finished.out


def test_joining_unlike_classes_draws_a_warning():
    random = np.random.default_rng(0)

    def records(**places):
        values = np.repeat(list(places.values()), 30)[:, None] + random.normal(
            size=(len(places) * 30, 2)
        )
        return pd.DataFrame(values, columns=["x", "y"]).assign(label=np.repeat(list(places), 30))

    sites = [records(low=0, high=20) for _ in range(2)]
    base = latejoin.federate(sites, engine="inprocess", statistics_only=True)
    site = latejoin.onboard(base, records(higher=26), "label").bundle
    with pytest.warns(latejoin.LatejoinWarning, match="'higher' is more like 'high'"):
        latejoin.rename(site, {"higher": "low"})
    with warnings.catch_warnings(action="error"):
        latejoin.rename(site, {"higher": "high"})
