"""What a secure session gives, and what its server gets to see."""

import json
from collections import defaultdict
from typing import get_type_hints

import numpy as np
import pytest
from flwr.serverapp.strategy import FedAvg

import latejoin
from client.answers import ANSWERS
from client.readings import readings
from latejoin_core.errors import InputError
from latejoin_core.evaluation.estimates import Estimates
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.summaries import Prototypes
from latejoin_core.secure.keys import KeyPair, apply_masks
from latejoin_core.secure.shamir import recover
from latejoin_core.session.secure import (
    MaskedReply,
    UnmaskReply,
    UnmaskRequest,
    secure_addends,
    secure_layout,
    terms_of,
    views,
)
from strategies import wire

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
STATISTICS = {"statistics_only": True}


def said(bundle, text):
    return any(text in warning for warning in bundle.warnings)


def enlarge(watched):
    """Sites that differ, with records enough for random units."""
    for place, (name, frame) in enumerate(watched.stage.frames.items()):
        noise = np.random.default_rng(place).normal(2 * place, 1, (2 * len(frame), 6))
        frame = frame.loc[frame.index.repeat(2)].reset_index(drop=True)
        frame.iloc[:, :6] += noise
        watched.stage.frames[name] = frame


@pytest.mark.slow
def test_it_gives_the_plain_model_and_figures_in_two_exchanges_for_a_sum(watched, assert_same):
    enlarge(watched)
    watched.stage.hold("site-d", "wx")
    session = {"base_rounds": 3, "validate": 0.2, "strategy": "fedprox"}
    secure = watched.run(**session)
    stages = [each.stage for each in watched.seen if each.site.name == "site-a"]
    assert stages == ["", "keys", *["mask", "unmask"] * 10, ""]
    plain = watched.run(secure=False, **session)
    assert_same(secure, plain)
    figures = ["loss", "accuracy", "sites"]
    assert secure.metrics[figures].equals(plain.metrics[figures])
    assert Estimates(secure).by_class == Estimates(plain).by_class
    assert Estimates(plain).by_site and not Estimates(secure).by_site
    ours, theirs = secure.model.parts[Prototypes], plain.model.parts[Prototypes]
    for label, mean in zip(ours.classes, ours.means, strict=True):
        own = theirs.classes == label
        expected = np.average(theirs.means[own], axis=0, weights=theirs.counts[own])
        np.testing.assert_allclose(mean, expected, rtol=1e-5)
    assert said(secure, "Too few sites hold 'w'") and not said(secure, "hold 'x'")


def revealed(watched):
    """Every secret that the shares give back, by its deal's key: (it is the seed, the secret)."""
    shares, found = defaultdict(dict), {}
    for each in watched.answered("unmask"):
        request, reply = wire.read(UnmaskRequest, each.request), wire.read(UnmaskReply, each.reply)
        place = list(request.peers).index(each.site.name)
        for (name, dealt), share in zip(request.cohort.items(), reply.shares, strict=True):
            shares[dealt.mask_key][place] = [share.tobytes()]
            (secret,) = recover(shares[dealt.mask_key])
            found[dealt.mask_key] = name in request.senders["always"].names, secret
    return found


def correlations(watched):
    """Of each sum's true words with those sent, less every mask that the server can work out."""
    known, pairs = revealed(watched), defaultdict(list)
    for each in watched.answered("mask"):
        answer, site = ANSWERS[each.exchange.step], each.site
        request = wire.read(get_type_hints(answer)["request"], each.request)
        reply, cohort = answer(site, request), wire.read_cohort(each.request)
        object.__setattr__(reply, "readings", reply.readings or readings(site, request))
        layout, addends = secure_layout(type(reply), request), secure_addends(reply, request)
        own = cohort.mask_keys[site.name]
        if own not in known:  # the round was asked again, and this sum never opened
            continue
        is_seed, secret = known[own]
        masks = [(secret, False)] if is_seed else []
        for key in set(cohort.mask_keys.values()) - {own}:
            if not known[key][0]:
                masks.append(KeyPair(known[key][1]).mask_with(own))
            elif not is_seed:
                seed, added = KeyPair(secret).mask_with(key)
                masks.append((seed, not added))
        for release, words in wire.read(MaskedReply, each.reply).masked.items():
            sent = views(terms_of(layout, release), words.copy())
            apply_masks(list(sent.values()), masks, release)
            for name in addends.keys() & sent.keys():
                true = layout[name].precision.encode(addends[name])
                both = np.stack([true.ravel(), sent[name].ravel()]).view(np.int64).astype(float)
                pairs[name, is_seed].append(both)
    joined = {name: np.hstack(both) for name, both in pairs.items()}
    return {
        name: (np.corrcoef(both)[0, 1], both.shape[1])
        for name, both in joined.items()
        if both[0].std()
    }


def late_once(site, exchange, stage):
    return (site, stage) == ("site-d", "mask") and exchange.step in ("base", "summaries") and "late"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_no_masked_array_correlates_with_its_true_one(watched, method):
    enlarge(watched)
    watched.run(late_once, method=method, release="fisher")
    found = correlations(watched)
    assert {"powers", "fisher", "medians", "moments.sums", "experts.2.parameters"} <= {
        name for name, _ in found
    }
    assert ("moments.products", False) in found  # of the late site, whose mask key was given up
    for name, (correlation, count) in found.items():
        assert abs(correlation) < 6 / np.sqrt(count), name  # by chance, once in 500 million
    for each in watched.seen:
        arrays = set(each.reply.content[wire.ARRAYS])
        assert {name.split(".")[0] for name in arrays} <= {"masked", "deal", "shares"}
        assert json.loads(each.reply.content[wire.FACTS]["json"])["readings"] is None


def test_that_search_finds_the_true_arrays_if_only_the_own_mask_is_put_on(watched, monkeypatch):
    monkeypatch.setattr(KeyPair, "mask_with", lambda self, peer: None)
    for module in ("client", "strategies"):
        monkeypatch.setattr(
            f"{module}.secure.apply_masks",
            lambda arrays, masks, release: apply_masks(arrays, filter(None, masks), release),
        )
    watched.run(**STATISTICS)
    assert all(correlation > 0.999 for correlation, _ in correlations(watched).values())


def test_masks_do_not_come_from_the_seed(watched):
    first, second = (watched.run(**STATISTICS) for _ in range(2))
    sent = [
        each.reply.content[wire.ARRAYS]["masked.always"].data for each in watched.answered("mask")
    ]
    assert first.digest == second.digest and len(set(sent)) == len(sent)


def test_a_release_to_secure_sums_stays_out_of_a_plain_session(watched):
    only = {"releases": (), "secure_releases": ("moments",)}
    watched.policies = dict.fromkeys(watched.stage.frames, only)
    assert Gaussians not in watched.run(secure=False).model.parts
    assert not any("moments" in name for e in watched.seen for name in e.reply.content[wire.ARRAYS])
    assert Gaussians in watched.run(**STATISTICS).model.parts


def test_moments_that_two_sites_release_are_not_asked_for_and_the_plan_gives_way(watched):
    bundle = watched.run(withhold="site-a:moments,site-b:moments", **STATISTICS)
    assert bundle.model.classifier_kind == "network" and said(bundle, "runs in full")
    assert not any("masked.moments" in e.reply.content[wire.ARRAYS] for e in watched.seen)


def test_prototypes_are_summed_over_the_sites_of_the_moments(watched):
    bundle = watched.run(method="paper", withhold="site-d:moments")
    watched.audit()
    assert bundle.model.parts[Prototypes].counts.tolist() == [36] * 3
    assert said(bundle, "Only one of scaling and the class means is summed over 'site-d'")


def test_a_site_that_insists_is_not_given_away_by_subtraction(watched):
    watched.policies = {"site-d": {"secure_only": True}}
    bundle = watched.run(disconnect="site-d:base:1", method="paper")
    assert Gaussians not in bundle.model.parts and Prototypes not in bundle.model.parts
    assert said(watched.run(secure=False, **STATISTICS), "takes part in secure sessions only")


def test_a_site_that_asks_for_a_larger_sum_sits_out(watched):
    watched.policies = {"site-d": {"min_sites": 5}}
    bundle = watched.run(**STATISTICS)
    assert bundle.history.sites["site-d"].rounds == {"schema": 1}
    assert said(bundle, "its policy asks for more sites")


def test_nothing_depends_on_a_class_that_is_held_back(watched):
    watched.policies = {"site-d": {"min_class_sites": 3}}
    watched.stage.hold("site-d", "xyzw")
    bundle = watched.run(**STATISTICS)
    assert bundle.history.left_out == {"w": "fewer sites hold it than min-class-sites asks"}
    watched.stage.frames["site-d"] = watched.stage.frames["site-d"].query("label != 'w'")
    without = watched.run(**STATISTICS)
    np.testing.assert_array_equal(bundle.model.scaler.means, without.model.scaler.means)


@pytest.mark.parametrize("thinning", [{"dropout": 0.9}, {"fraction": 0.25}, {"slow": "site-a:1"}])
def test_drawn_absences_leave_a_sum_its_sites(watched, thinning):
    bundle = watched.run(method="paper", base_rounds=2, **thinning)
    watched.audit()
    assert bundle.metrics.query("phase == 'base'").sites.tolist() == [3, 3]


class Own(FedAvg):
    pass


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"strategy": "fedmedian"}, "may read each site's update"),
        ({"strategy": Own()}, "may read each site's update"),
        ({"min_sites": 4}, "takes 4 sites, as min-sites asks, and there are 3"),
        ({"secure": False, "min_class_sites": 2}, "Add --secure"),
    ],
)
def test_what_cannot_be_secure_is_refused(stage, options, reason):
    with pytest.raises(InputError, match=reason):
        latejoin.federate(stage.frames.values(), engine="inprocess", **{"secure": True} | options)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"withhold": "moments"}, {"method": "paper"}])
def test_a_late_site_expands_the_bundle(watched, options):
    bundle = watched.run(**options)
    watched.stage.hold("site-e", "wxyz")
    grown = latejoin.onboard(bundle, watched.stage.frames["site-e"], "label", adaptation_rounds=1)
    assert grown.bundle.classes == ["x", "y", "z", "w"]


@pytest.mark.slow
def test_ray_gives_the_same_bundle_through_an_outage(watched):
    frames, options = watched.stage.frames.values(), {"disconnect": "site-d:summaries:2:1"}
    on_ray, here = (
        latejoin.federate(frames, engine=engine, secure=True, **STATISTICS, **options)
        for engine in ("ray", "inprocess")
    )
    assert on_ray.digest == here.digest


def test_the_command_lists_masked_arrays_in_the_ledgers(stage, cli, tmp_path):
    for name, frame in stage.frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    flags = ["--secure", "--engine=inprocess", "--set=statistics-only=true", "--ledgers=."]
    finished = cli("federate", *sorted(tmp_path.glob("*.csv")), *flags)
    assert finished.status == 0 and "no figures by site" in finished.out
    lines = list(map(json.loads, (tmp_path / "site-a.ledger.jsonl").read_text().splitlines()))
    assert {line["kind"]: line["masked"] for line in lines} == {
        **dict.fromkeys(["facts", "deal.boxes", "shares"], False),
        **dict.fromkeys(["masked.always", "masked.moments"], True),
    }
    assert any("moments.sums" in str(line.get("facts")) for line in lines)
