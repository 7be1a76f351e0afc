import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import latejoin
from onboarding.merging.sharing import shared

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

SHIFT = 1.5


@pytest.fixture(scope="module")
def private(trained, records):
    """Aligned to a shifted site, with a class of two records."""
    pool = pd.concat(
        [records(1, "crack", shift=SHIFT), records(2, "leak", each=2, known=0, shift=SHIFT)]
    )
    reference = records(3, known=15, shift=SHIFT)
    bundle = latejoin.onboard(trained["adaptive"], pool, "label", reference).bundle
    assert bundle.history.site_private and bundle.classes[3:] == ["crack", "leak"]
    return bundle


@pytest.mark.slow
def test_a_share_has_the_new_class_in_the_federations_frame(private, trained, records, accuracy):
    (share, warnings), base = shared(private), trained["adaptive"]
    assert share.classes[3:] == ["crack"] and not share.history.site_private
    assert "only 2 records of 'leak'" in warnings[0]
    ours, theirs = (each.model.classifier.spaces[0].moments.means for each in (share, base))
    assert np.array_equal(ours[:3], theirs)
    at_home = base.model.inputs(records(9, "crack", each=500, known=0)[base.features].to_numpy())
    own = private.model.site.own.means[3]
    errors = np.linalg.norm([ours[3], own] - at_home.mean(0), axis=1)
    assert errors[0] < 0.75 * errors[1]
    assert accuracy(share, "crack") > 0.95


@pytest.mark.slow
def test_a_share_holds_no_array_or_word_of_the_site(private, trained, cli):
    for name, bundle in {
        "share": shared(private)[0],
        "site": private,
        "base": trained["adaptive"],
    }.items():
        bundle.save(name)
    share, site, base = (
        zipfile.ZipFile(name).read("manifest.json").decode() for name in ("share", "site", "base")
    )
    assert "leak" not in share and "Aligned" not in share
    changes = json.loads(share)["contents"]["history"]["changes"]
    assert changes and not any(change["support"] or change["details"] for change in changes)

    def hashes(manifest, part=""):
        return {
            own["sha256"] for name, own in json.loads(manifest)["arrays"].items() if part in name
        }

    own = hashes(site, "model.parts.named.site") | hashes(site, "moments.means")
    assert hashes(site, "model.parts.named.site") and not hashes(share) & own - hashes(base)
    assert "late pools" in json.loads(cli("inspect", "share", "--json").out)["discloses"]


@pytest.mark.slow
def test_a_merge_takes_from_a_private_bundle_only_what_it_would_share(private, trained, site):
    other = site(trained["adaptive"], 5, "wear")
    direct, careful = (latejoin.merge([one, other]) for one in (private, shared(private)[0]))
    assert not direct.bundle.history.site_private and "site-private" in direct.warnings[1]
    assert direct.bundle.classes == careful.bundle.classes
    for one, two in zip(
        direct.bundle.model.classifier.spaces, careful.bundle.model.classifier.spaces, strict=True
    ):
        assert np.array_equal(one.moments.scatter, two.moments.scatter)


def test_personalizing_leaves_no_trace_in_a_share(base, site, records):
    bundle = site(base, 1, "crack")
    personal = latejoin.personalize(bundle, records(2, "crack", shift=SHIFT), strength=1).bundle
    test = records(9, "crack")
    pd.testing.assert_frame_equal(*(shared(each)[0].predict(test) for each in (bundle, personal)))


def test_a_site_that_added_nothing_is_told_so(base):
    assert shared(base) == (
        base,
        ["The site has added nothing, so the bundle to share is the one it got."],
    )
