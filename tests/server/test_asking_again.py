"""A short outage costs nothing, a long one is mended, and a lost site takes only its own along."""

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from latejoin_core.errors import FederationError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.session.schedule import MOST_REPEATS, schedule
from latejoin_core.storage.archive import digest
from server.session import MOST_RETURNS

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

SESSIONS = {
    "adaptive": {},
    "paper": {"method": "paper"},
    "statistics": {"statistics_only": True},
    "withheld": {"withhold": "moments"},
}
SECRECY = {
    "plain": {},
    "secure": {"secure": True},
    "insisting": {"secure": True, "policy": "secure"},
}
TOO_LONG = MOST_REPEATS + 1
UNBROKEN = {}


def same_model(first, second):
    return digest((first.model.scaler, first.model.parts)) == digest(
        (second.model.scaler, second.model.parts)
    )


@pytest.mark.slow
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    kind=st.sampled_from(list(SESSIONS)),
    secrecy=st.sampled_from(list(SECRECY)),
    sites=st.integers(3, 4),
    data=st.data(),
)
def test_any_absence_of_one_round_outside_training_gives_the_unbroken_predictions(
    stage, kind, secrecy, sites, data
):
    stage.frames = {}
    for name, classes in zip("abcd"[:sites], ("xyz", "xy", "wxz", "yz"), strict=False):
        stage.hold(f"site-{name}", classes)
    session = SESSIONS[kind] | SECRECY[secrecy] | {"base_rounds": 1, "expert_rounds": 1}
    if (kind, secrecy, sites) not in UNBROKEN:
        UNBROKEN[kind, secrecy, sites] = stage.run(**session)
    unbroken = UNBROKEN[kind, secrecy, sites]
    rounds = [e for e in schedule(unbroken.model.settings) if e.phase not in ("base", "experts")]
    missed = data.draw(st.sampled_from(rounds))
    lost = data.draw(st.sets(st.sampled_from(list(stage.frames)), min_size=1))

    outages = [f"{site}:{missed.phase}:{missed.round}:1" for site in sorted(lost)]
    bundle = stage.run(disconnect=outages, **session)

    records = pd.concat(stage.frames.values())
    pd.testing.assert_frame_equal(
        bundle.predict(records), unbroken.predict(records), check_exact=True
    )
    assert not bundle.doubts
    assert len(bundle.metrics) - len(unbroken.metrics) == (missed.phase != "close")


def test_only_the_missing_site_is_asked_again(stage):
    asked = []
    stage.run(
        lambda site, at, _, reply: asked.append((at.phase, site)) or reply,
        disconnect="site-a:scaling:1:3",
        statistics_only=True,
    )
    assert [site for phase, site in asked if phase == "scaling"] == ["site-b", "site-c", "site-a"]


@pytest.mark.parametrize("secrecy", ["plain", "secure"])
def test_a_round_of_training_that_lacks_its_quorum_is_asked_again(stage, secrecy):
    session = SECRECY[secrecy] | {"quorum": 3, "strategy": "fedprox"}
    outages = [f"{site}:base:2:2" for site in stage.frames]
    assert same_model(stage.run(disconnect=outages, **session), stage.run(**session))


@pytest.mark.slow
@pytest.mark.parametrize("holds", ["wxyz", "w"])
@pytest.mark.parametrize(
    "outage",
    [f"{phase}:1:{TOO_LONG + 1}" for phase in ("schema", "scaling", "base", "thresholds")]
    + [f"summaries:1:{TOO_LONG}"],
)
def test_the_session_goes_back_for_a_site_that_returns_too_late(stage, outage, holds):
    stage.hold("site-c", holds)
    bundle = stage.run(disconnect=f"site-c:{outage}", strategy="fedadam")
    assert same_model(bundle, stage.run(strategy="fedadam"))
    assert not (bundle.doubts or bundle.history.left_out)
    assert any("went back" in warning for warning in bundle.warnings)


def test_a_phase_of_training_waits_for_the_only_holder_of_an_untrained_class(stage):
    stage.hold("site-d", "wxyz")
    bundle = stage.run(disconnect="site-d:experts:1:3", secure=True)
    assert bundle.classes == ["w", "x", "y", "z"] and not bundle.doubts


def test_a_site_that_comes_and_goes_cannot_stall_the_session(stage):
    def silent_in_scaling(site, at, message, reply):
        return None if (site, at.phase) == ("site-c", "scaling") else reply

    bundle = stage.run(silent_in_scaling, statistics_only=True, round_timeout=0.001)
    assert sum(bundle.metrics.phase == "scaling") == TOO_LONG * (MOST_RETURNS + 1)
    assert "missed round 1 of scaling" in bundle.doubts[0]


@pytest.mark.parametrize("secrecy", ["plain", "secure"])
@pytest.mark.parametrize("kind", ["adaptive", "paper", "statistics"])
def test_a_site_that_is_gone_takes_its_own_class_and_none_of_the_others_releases(
    stage, kind, secrecy
):
    stage.hold("site-d", "wxyz")
    session = SESSIONS[kind] | SECRECY[secrecy] | {"release": "fisher"}
    bundle, unbroken = (stage.run(disconnect=d, **session) for d in ("site-d:summaries:1", None))
    assert bundle.classes == ["x", "y", "z"]
    for release in (Gaussians, Prototypes, Fisher):
        assert (release in bundle.model.parts) == (release in unbroken.model.parts)
    (doubt,) = bundle.doubts
    assert "'site-d' missed round 1 of summaries" in doubt and "the class 'w'" in doubt
    assert ("--resume" in doubt) == (secrecy == "plain")


def test_the_loss_of_a_site_that_insists_stops_the_session_before_the_releases_go(stage, tmp_path):
    stage.hold("site-d", "xyz")
    session = SECRECY["insisting"] | {"checkpoint": tmp_path / "checkpoint"}
    with pytest.raises(FederationError, match=r"needs the moments.*--resume"):
        stage.run(disconnect="site-d:summaries:1", **session)
    assert same_model(stage.run(resume=True, **session), stage.run(**session))


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["schema", "base", "summaries"])
def test_the_checkpoint_stays_until_the_lost_site_has_been_counted(stage, cli, tmp_path, phase):
    stage.hold("site-c", "wxyz")
    for name, frame in stage.frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    command = ["federate", *sorted(tmp_path.glob("*.csv")), "--engine", "inprocess"]
    command += ["--out", "base.bundle"]
    command += ["--set", "base-rounds=2", "--set", "expert-rounds=1", "--set", "widths=8,5"]
    gone = ["--disconnect", f"site-c:{phase}:1"]

    def predicted(*flags):
        run = cli(*command, *flags)
        assert run.status == 0
        kept = (tmp_path / "base.bundle.checkpoint").exists()
        assert (
            kept
            == ("--resume once" in run.err)
            == ("In doubt" in cli("inspect", "base.bundle").out)
        )
        return cli("predict", "base.bundle", "site-c.csv").out, kept

    unbroken, _ = predicted()
    without, kept = predicted(*gone)
    assert kept and without != unbroken
    assert predicted(*gone, "--resume") == (without, True)
    assert predicted("--resume") == (unbroken, False)


def test_dropout_reaches_a_statistics_only_session_and_says_when_it_was_held_back(stage):
    bundle = stage.run(statistics_only=True, dropout=0.9)
    assert set(bundle.metrics.query("away.str.contains('dropped')").phase) == {
        "schema",
        "scaling",
        "summaries",
    }
    assert bundle.doubts
    assert any("fewer sites were lost than dropout" in warning for warning in bundle.warnings)
