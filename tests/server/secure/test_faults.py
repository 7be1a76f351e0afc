"""Every step of a secure session against a site that is lost, late or restarted in it."""

import re

import pytest
from flwr.app import Array

from client.vault import Vault
from latejoin_core.errors import FederationError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.summaries import Prototypes
from latejoin_core.secure.shamir import recover
from latejoin_core.session.schedule import MOST_REPEATS, schedule
from latejoin_core.session.secure import UnmaskReply, UnmaskRequest
from latejoin_core.settings import Settings
from strategies import wire

pytestmark = pytest.mark.slow

SESSIONS = {  # each with the steps that it is tried for
    "paper": ({"method": "paper"}, ("base", "experts", "medians", "quantiles", "summaries")),
    "withheld": ({"withhold": "moments"}, ("scores",)),
    "statistics": ({"statistics_only": True}, ("scaling", "summaries", "trials", "calibration")),
}
TOO_LONG = MOST_REPEATS + 1  # rounds of an outage
STATISTICS = SESSIONS["statistics"][0]
PLAIN = {}  # the bundles of plain sessions, which many cases share


def exchanges(session):
    return schedule(Settings.parse(session | {"base_rounds": 1, "expert_rounds": 1}))


CASES = [
    pytest.param(name, exchange, at, id=f"{name}-{exchange.step}-{at}")
    for name, (session, steps) in SESSIONS.items()
    for exchange in exchanges(session)
    if exchange.step in steps
    for at in ("keys", "mask", "unmask")
    if at != "keys" or exchange.step == "scaling"
]


def striking(step, at, what, sites=("site-d",)):
    """Once, or from then on if the sites are lost."""
    struck = set()

    def fault(site, exchange, stage):
        if site in struck:
            return what if what == "lost" else None
        if site in sites and (exchange.step, stage) == (step, at):
            struck.add(site)
            return what
        return None

    return fault


def plain(watched, name, missed=None, *rounds):
    outage = missed and ":".join(map(str, ["site-d", missed.phase, missed.round, *rounds]))
    if (name, outage) not in PLAIN:
        PLAIN[name, outage] = watched.run(secure=False, disconnect=outage, **SESSIONS[name][0])
    return PLAIN[name, outage]


@pytest.mark.parametrize(("name", "exchange", "at"), CASES)
@pytest.mark.parametrize("what", ["lost", "late", "restarted"])
def test_the_sum_is_that_of_the_sites_whose_replies_came(
    watched, assert_same, name, exchange, at, what
):
    session = SESSIONS[name][0]
    bundle = watched.run(striking(exchange.step, at, what), **session)
    watched.audit()
    order = exchanges(session)
    if what == "lost":
        expected = plain(watched, name, order[order.index(exchange) + (at == "unmask")])
    elif (what, at) == ("late", "mask"):
        expected = plain(watched, name, exchange, 1)
    else:
        expected = plain(watched, name)
    assert_same(bundle, expected)


def test_three_sites_stop_at_a_loss_and_resume_with_the_optimizer(watched, assert_same, tmp_path):
    del watched.stage.frames["site-d"]
    session = {"method": "paper", "strategy": "fedadam", "checkpoint": tmp_path / "checkpoint"}
    with pytest.raises(FederationError, match=r"2 sites that answered are too few.*site-c \(no"):
        watched.run(base_rounds=2, disconnect="site-c:base:2", **session)
    assert not any(each.exchange.round == 2 for each in watched.answered("unmask"))
    resumed = watched.run(base_rounds=2, resume=True, **session)
    watched.audit()
    assert_same(resumed, watched.run(base_rounds=2, secure=False, **session))


@pytest.fixture
def half_opened(watched, tmp_path):
    """Two sites' shares of the moments come after the server has given up."""
    session = STATISTICS | {"checkpoint": tmp_path / "checkpoint"}
    watched.vaults = {name: Vault() for name in watched.stage.frames}
    with pytest.raises(FederationError, match="Only 2 of 4 sites helped to unmask it"):
        watched.run(striking("summaries", "unmask", "late", ("site-c", "site-d")), **session)
    return session


def test_a_resumed_session_repeats_a_sum_over_the_same_sites_or_not_at_all(
    watched, half_opened, assert_same, tmp_path
):
    watched.vaults = {}  # the server keeps to this by itself
    with pytest.raises(FederationError, match=r"first summed over .*Missing: site-d"):
        watched.run(resume=True, disconnect="site-d:summaries:1", **half_opened)
    resumed = watched.run(resume=True, **half_opened)
    watched.audit()
    assert_same(resumed, plain(watched, "statistics"))
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint"]


def test_a_site_that_was_missing_from_a_sum_stays_out_of_its_repeat(watched, assert_same, tmp_path):
    session = STATISTICS | {"checkpoint": tmp_path / "checkpoint"}
    late = striking("scaling", "unmask", "late", ("site-c",))
    with pytest.raises(FederationError):
        watched.run(late, disconnect=f"site-d:scaling:1:{TOO_LONG}", **session)
    resumed = watched.run(resume=True, **session)
    watched.audit()
    assert "scaling" not in resumed.history.sites["site-d"].rounds
    others = plain(watched, "statistics", exchanges(STATISTICS)[1])
    assert resumed.model.scaler.means.tolist() == others.model.scaler.means.tolist()


def test_the_sites_refuse_a_fresh_start_without_one_of_them(watched, half_opened):
    with pytest.raises(
        FederationError, match="an unfinished session has summed round 1 of scaling"
    ):
        watched.run(disconnect="site-d:schema:1", **STATISTICS)
    watched.run(**STATISTICS)
    watched.audit()
    assert not any(vault.sums.load().taken for vault in watched.vaults.values())


def test_sites_that_all_restart_before_unmasking_are_asked_again(watched, assert_same):
    bundle = watched.run(
        striking("summaries", "unmask", "restarted", watched.stage.frames), **STATISTICS
    )
    watched.audit()
    assert_same(bundle, plain(watched, "statistics"))


def test_a_site_that_restarts_at_every_message_ends_the_round_clearly(watched):
    with pytest.raises(FederationError, match="no secure sum for round 1 of scaling"):
        watched.run(lambda site, exchange, stage: site == "site-d" and "restarted", **STATISTICS)


def test_a_release_that_a_loss_leaves_to_two_sites_is_never_opened(watched):
    fault = striking("summaries", "mask", "lost")
    bundle = watched.run(fault, method="paper", withhold="site-a:moments,site-a:prototypes")
    watched.audit()
    assert Gaussians not in bundle.model.parts and Prototypes not in bundle.model.parts
    assert any("'moments' is not summed" in warning for warning in bundle.warnings)
    asked = [e for e in watched.answered("mask") if e.exchange.step == "summaries"]
    assert [set(wire.read_cohort(e.request).senders) for e in asked[::3]] == [
        {"always", "moments", "prototypes", "fisher"},
        {"always", "fisher"},
    ]


def test_moments_in_the_units_are_not_summed_without_a_site_that_was_in_the_others(watched):
    for name, frame in watched.stage.frames.items():
        watched.stage.frames[name] = frame.loc[frame.index.repeat(2)]
    bundle = watched.run(striking("trials", "mask", "lost"), **STATISTICS)
    watched.audit()
    assert not bundle.model.parts[Gaussians].units
    assert any("'moments' is not summed in round 2" in warning for warning in bundle.warnings)


def test_a_damaged_reply_is_left_out_and_damaged_shares_fail_the_round(stage, assert_same):
    def damaging(name, damage):
        def meddle(site, exchange, message, reply):
            arrays = reply.content[wire.ARRAYS]
            if (site, exchange.step) == ("site-a", "scaling") and name in arrays:
                arrays[name] = Array(damage(arrays[name].numpy()))
            return reply

        return meddle

    stage.hold("site-d", "xyz")
    bundle = stage.run(damaging("masked.always", lambda a: a[1:]), secure=True, **STATISTICS)
    absent = f"site-a:scaling:1:{TOO_LONG}"
    assert_same(bundle, stage.run(disconnect=absent, secure=True, **STATISTICS))
    with pytest.raises(FederationError, match="the masks do not cancel"):
        stage.run(damaging("shares", lambda a: a ^ 1), secure=True, **STATISTICS)


@pytest.fixture
def insisting(watched, tmp_path):
    """Sites that answer only secure sessions, and remember their sums from one run to the next."""
    watched.policies = {name: {"secure_only": True} for name in watched.stage.frames}
    watched.vaults = {name: Vault() for name in watched.stage.frames}
    return {"checkpoint": tmp_path / "checkpoint"}


@pytest.mark.parametrize("lost", [("site-d",), ("site-c", "site-d")], ids=len)
@pytest.mark.parametrize("what", ["lost", "late"])
@pytest.mark.parametrize(
    ("name", "exchange", "at"),
    [
        pytest.param("statistics", exchanges(STATISTICS)[0], "", id="statistics-schema"),
        *(case for case in CASES if re.match("statistics|paper-(medians|summaries)", case.id)),
    ],
)
def test_the_remedy_that_a_failure_names_leads_to_a_bundle(
    watched, insisting, name, exchange, at, what, lost
):
    session = SESSIONS[name][0] | insisting
    try:
        bundle = watched.run(striking(exchange.step, at, what, lost), **session)
    except FederationError as error:
        assert re.search(r"Missing: .*site-d.* Bring .* back.* with --resume\.$", str(error))
        bundle = watched.run(resume=True, **session)
    watched.audit()
    assert bundle.classes == ["x", "y", "z"]
    assert not any("Only one of scaling" in warning for warning in bundle.warnings)


def test_a_site_that_insists_and_missed_scaling_stays_out_of_the_moments(watched, insisting):
    bundle = watched.run(disconnect=f"site-d:scaling:1:{TOO_LONG}", **STATISTICS, **insisting)
    assert bundle.model.parts[Gaussians].sites == ("site-a", "site-b", "site-c")
    assert "the class statistics lack its records" in bundle.doubts[0]


def test_a_latecomer_that_insists_and_sends_no_moments_stays_out_of_scaling(watched, insisting):
    session = {"disconnect": f"site-d:schema:1:{TOO_LONG}", "withhold": "site-d:moments"}
    bundle = watched.run(**session, **STATISTICS, **insisting)
    assert "scaling" not in bundle.history.sites["site-d"].rounds


def test_no_sum_is_opened_that_would_leave_one_class(watched, insisting):
    for name in "abc":
        watched.stage.hold(f"site-{name}", "x")
    with pytest.raises(FederationError, match=r"Fewer than two classes.*--resume"):
        watched.run(method="paper", disconnect="site-d:thresholds:1", **insisting)
    assert watched.run(method="paper", resume=True, **insisting).classes == ["x", "y", "z"]


def test_a_site_that_is_gone_for_good_takes_a_fresh_start_that_all_agree_to(watched, insisting):
    session = STATISTICS | insisting
    with pytest.raises(FederationError, match="needs the moments"):
        watched.run(disconnect="site-d:summaries:1", **session)
    del watched.stage.frames["site-d"]
    with pytest.raises(FederationError, match=r"delete its NAME\.ledger\.sums, and start afresh"):
        watched.run(**session)
    for vault in watched.vaults.values():
        vault.sums.erase()
    assert len(watched.run(**session).history.sites) == 3


def test_policies_that_no_sum_can_meet_are_not_blamed_on_an_outage(watched, insisting):
    with pytest.raises(FederationError, match=r"lower their min-sites .* start afresh"):
        watched.run(min_sites=5, **STATISTICS, **insisting)
    assert watched.run(min_sites=4, **STATISTICS, **insisting).classes == ["x", "y", "z"]


def rebuilders(watched):
    """The fewest sites whose shares give back a secret of the latest sum."""
    last = watched.answered("unmask")[-1].exchange
    replies = [each for each in watched.answered("unmask") if each.exchange == last]
    peers = list(wire.read(UnmaskRequest, replies[0].request).peers)
    shares = [
        (peers.index(each.site.name), [wire.read(UnmaskReply, each.reply).shares[0].tobytes()])
        for each in replies
    ]
    return next(n for n in range(1, 7) if recover(dict(shares[:n])) == recover(dict(shares)))


def test_it_takes_a_majority_of_all_the_sites_to_rebuild_a_secret_also_on_resume(watched, tmp_path):
    for name in "ef":
        watched.stage.hold(f"site-{name}", "xyz")
    session = STATISTICS | {"checkpoint": tmp_path / "checkpoint"}
    away = ["site-f:schema:1", "site-e:summaries:1", "site-d:summaries:1"]
    with pytest.raises(FederationError):
        watched.run(disconnect=away, **session)
    assert rebuilders(watched) == 4
    with pytest.raises(FederationError, match="takes 4 of the 6 sites"):
        watched.run(
            resume=True, quorum=3, disconnect=[f"site-{n}:schema:1" for n in "def"], **session
        )
    watched.run(resume=True, disconnect="site-f:schema:1", **session)
    assert rebuilders(watched) == 4
