"""What docs/privacy.md admits can be learned, shown by learning it."""

import numpy as np
import pytest

import latejoin
from client.opening import NodeConfig, deployed_site
from latejoin_core.errors import FederationError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import class_moments
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.packing import take_apart
from latejoin_core.session.messages import SchemaReply, SummariesReply
from strategies import wire

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
STATISTICS = {"statistics_only": True}


def values(watched, name):
    return watched.stage.frames[name].drop(columns="label").to_numpy()


def test_names_counts_gaps_and_a_hash_that_confirms_a_table_leave_unmasked(watched):
    frame = watched.stage.frames["site-a"]
    frame.loc[frame.label == "x", "f2"] = np.nan
    settings = watched.run(**STATISTICS).model.settings
    seen = wire.read(SchemaReply, watched.seen[0].reply).site
    assert (seen.records, seen.gaps) == (dict.fromkeys("xyz", 12), {"x": ("f2",)})
    assert watched.stage.sites(settings)[0].introduction.table_digest == seen.table_digest
    frame.loc[20, "f0"] += 1e-9
    assert watched.stage.sites(settings)[0].introduction.table_digest != seen.table_digest


def test_the_moments_of_fewer_records_than_features_confirm_a_guessed_record():
    records = np.random.default_rng(0).normal(size=(7, 20))
    moments = class_moments(records[:6], np.zeros(6, int), 1)
    unused = np.linalg.eigh(moments.scatter)[1][:, :15]
    outside = np.linalg.norm((records - moments.means) @ unused, axis=1)
    assert outside[:6].max() < 1e-9 < 1 < outside[6]


def plain_summaries(watched, **session):
    """The model of a plain session, and the releases of site-a as the coordinator gets them."""
    model = watched.run(secure=False, **session).model
    sent = next(each for each in watched.seen if each.exchange.step == "summaries")
    return model, wire.read(SummariesReply, sent.reply)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_no_moments_are_taken_in_the_networks_first_layer(watched, method):
    model, reply = plain_summaries(watched, method=method)
    centres = model.parts[Gaussians]
    assert reply.moments.scatter.shape == (6, 6)
    assert len(centres.spaces) == 1 and centres.encoder is None


def test_a_class_of_one_site_has_that_sites_mean_in_the_bundle(watched):
    watched.stage.hold("site-d", "wxyz")
    model = watched.run(**STATISTICS).model
    own = model.scaler.transform(values(watched, "site-d")[:12]).mean(axis=0)
    np.testing.assert_allclose(model.parts[Gaussians].spaces[0].moments.means[0], own)


def test_under_paper_a_site_that_is_in_scaling_alone_has_its_exact_means_shown(watched):
    model = watched.run(method="paper", withhold="site-d:moments").model
    others = model.scaler.restore(model.parts[Gaussians].spaces[0].moments.means).mean(axis=0)
    found = 4 * model.scaler.means - 3 * others
    np.testing.assert_allclose(found, values(watched, "site-d").mean(axis=0))


def test_two_sessions_that_differ_by_one_site_show_its_means(watched):
    every, others = (watched.run(disconnect=d, **STATISTICS) for d in (None, "site-d:schema:1"))
    found = 4 * every.model.scaler.means - 3 * others.model.scaler.means
    np.testing.assert_allclose(found, values(watched, "site-d").mean(axis=0))


def test_one_of_three_sites_learns_from_the_bundle_how_the_other_two_differ(watched):
    del watched.stage.frames["site-d"]
    watched.stage.frames["site-b"].iloc[:, :6] += [5.0, -5, 5, 5, -5, 5]
    model = watched.run(**STATISTICS).model
    sites = (site.records(model) for site in watched.stage.sites(model.settings))
    own, second, third = (class_moments(each.inputs(), each.labels, 3) for each in sites)
    within = model.parts[SiteVariation].within * (108 - 9) - own.scatter
    found = model.parts[Gaussians].spaces[0].moments.without(own).scatter - within
    differences = second.means - third.means
    np.testing.assert_allclose(found, 6 * differences.T @ differences, atol=1e-9)


def test_with_a_quorum_of_all_no_sum_is_opened_without_one_of_them(watched):
    with pytest.raises(FederationError, match="below the quorum"):
        watched.run(quorum=4, base_rounds=2, disconnect="site-d:base:2")
    assert watched.answered("unmask")[-1].exchange.round == 1


def test_other_units_are_noticed_in_a_plain_session_alone(watched):
    watched.stage.frames["site-d"]["f0"] += 1000
    plain, secure = (watched.run(secure=each, **STATISTICS).warnings for each in (False, True))
    assert any("same units" in warning for warning in plain) and not secure


def test_a_site_under_flowers_own_commands_keeps_its_keys_in_the_users_cache(
    watched, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    watched.stage.frames["site-a"].to_csv(tmp_path / "a.csv", index=False)
    site = deployed_site(NodeConfig(data=str(tmp_path / "a.csv")))
    assert site.vault.secrets.path.parent == tmp_path / ".cache" / "latejoin"
    assert site.policy.releases == site.policy.secure_releases == () and site.ledger is None


@pytest.mark.slow
def test_no_record_of_a_late_site_enters_its_bundle(watched):
    base = watched.run(method="paper")
    watched.stage.hold("site-e", "wxyz")
    grown = latejoin.onboard(base, watched.stage.frames["site-e"], "label", adaptation_rounds=1)
    stored = np.hstack([each.ravel() for each in take_apart(grown.bundle.model)[1].values()])
    for records in (raw := values(watched, "site-e"), base.model.scaler.transform(raw)):
        found = np.isin(records.astype(np.float32), stored.astype(np.float32))
        assert not found.all(axis=1).any()
