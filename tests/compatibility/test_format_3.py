"""A site of release 0.3.0 opens with all that its labels showed, and today's model judges it."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import latejoin
from onboarding.merging.sharing import shared

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

HERE = Path(__file__).parent
SITES = {  # how far each lies from `format-1/`, and the classes that it labelled
    "format-3/aligned": (4, "calm hot loud"),
    "format-3/answered": (0, "calm hot loud"),
    "format-3/healthy-start": (0, "calm"),
    "format-3/merged-under-site": (0, "calm hot loud"),
    "sites-3/narrowed": (4, "calm hot loud"),
    "sites-3/personalized": (4, "calm hot loud"),
    "sites-3/two-looks": (4, "calm hot loud"),
}


def records(by):
    table = pd.read_csv(HERE / "format-1" / "site-a.csv")
    return table.assign(a=table.a + by, d=table.d - by)


def contents(name):
    with zipfile.ZipFile(HERE / f"{name}.bundle") as archive:
        return json.loads(archive.read("manifest.json"))["contents"]


@pytest.mark.parametrize("name", SITES)
def test_it_keeps_every_class_label_and_pool(name):
    bundle, stored = latejoin.load(HERE / f"{name}.bundle"), contents(name)
    site = stored["model"]["parts"]["named"]["site"]
    assert bundle.classes == stored["model"]["classes"]
    assert list(bundle.model.site.confirmed) == site["confirmed"]
    labels = [(s["place"], s["labelled"]) for v in site["visits"] for s in v["sightings"]]
    kept = [(each.place, each.labelled) for each in bundle.model.site.sightings]
    assert [pair for pair in kept if pair[1]] == [pair for pair in labels if pair[1]]
    pools = [(pool["fingerprint"], pool["answers"]) for pool in stored["history"]["pools"]]
    assert [(pool.fingerprint, pool.answers) for pool in bundle.history.pools] == pools


@pytest.mark.parametrize("name", SITES)
def test_it_knows_its_own_later_records(name):
    by, labelled = SITES[name]
    test = records(by).query(f"label in {labelled.split()}")
    found = latejoin.load(HERE / f"{name}.bundle").predict(test)
    assert list(found.prediction) == list(test.label) and found.confirmed.mean() > 0.85


def test_a_class_that_had_two_looks_is_known_at_both():
    calm = records(4).query("label == 'calm'")
    found = latejoin.load(HERE / "sites-3" / "two-looks.bundle").predict(
        calm.assign(b=calm.b + 40, c=calm.c - 40)
    )
    assert set(found.prediction) == {"calm"} and found.confirmed.mean() > 0.85


def test_a_mean_that_was_only_guessed_moves_nothing():
    bundle = latejoin.load(HERE / "format-3" / "guessed.bundle")
    assert contents("format-3/guessed")["model"]["parts"]["named"]["site"]["visits"]
    assert not bundle.model.site.visits


def test_what_it_shares_now_is_blurred_and_has_no_scatter():
    bundle = latejoin.load(HERE / "format-3" / "shared.bundle")
    [exact], [passed_on] = bundle.sources.pools, shared(bundle)[0].sources.pools
    assert exact.axes and not passed_on.axes
    for before, after in zip(exact.classes, passed_on.classes, strict=True):
        assert after.count == before.count and (after.means[0] != before.means[0]).all()


def test_classes_that_became_part_of_the_origin_are_not_shared():
    with pytest.raises(latejoin.InputError, match="earlier release"):
        shared(latejoin.load(HERE / "sites-3" / "narrowed.bundle"))
