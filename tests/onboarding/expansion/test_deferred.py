import pytest

import latejoin
from latejoin._cli.inspect import summary_of
from latejoin_core.models.network import Network


@pytest.fixture(scope="module")
def site(default_bundle, split):
    return latejoin.onboard(default_bundle, split.pool, "label")


def test_where_the_centres_decide_no_network_is_trained(site, default_bundle):
    assert Network not in site.bundle.model.parts
    assert site.memory == "dual"
    before, after = summary_of(default_bundle), summary_of(site.bundle)
    assert after["memories"] == before["memories"]
    assert before["discloses"].keys() <= after["discloses"].keys()


@pytest.mark.parametrize("asked", [{"classifier": "network"}, {"memory": "local"}])
def test_the_network_catches_up_with_the_late_classes_on_request(site, split, asked, tmp_path):
    site.bundle.save(tmp_path / "site.bundle")
    late = split.test[~split.test.label.isin(site.bundle.sources.origin.classes)]
    further = late.assign(label="further", **(3 * late[site.bundle.features]))

    grown = latejoin.onboard(tmp_path / "site.bundle", further, "label", **asked).bundle

    assert grown.model.classifier_kind == "network"
    assert grown.classes == [*site.bundle.classes, "further"]
    assert (grown.predict(late).prediction == late.label).mean() > 0.7
