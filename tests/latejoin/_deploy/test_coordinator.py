"""`latejoin coordinator` and `latejoin site`, as their operators use them."""

import json
import os
import shutil
import subprocess
from unittest.mock import Mock

import pandas as pd
import pytest

import latejoin
from latejoin._deploy import coordinator

HUB = "192.0.2.1"  # a documentation address, which exists only inside the test's own namespaces


@pytest.fixture
def machines():
    """Command prefixes for three network namespaces: a hub, and two sites cabled to it."""
    if not shutil.which("ip") or os.geteuid() != 0:
        pytest.skip("network namespaces need root and the `ip` command")
    hub, *sites = names = [f"latejoin-{os.getpid()}-{place}" for place in range(3)]
    commands = [f"netns add {name}" for name in names]
    commands += [f"-n {name} link set lo up" for name in names]
    commands += [f"-n {hub} address add {HUB}/32 dev lo"]
    for place, site in enumerate(sites, start=2):
        commands += [
            f"-n {hub} link add cable{place} type veth peer name uplink netns {site}",
            f"-n {site} address add 192.0.2.{place}/24 dev uplink",
            f"-n {site} link set uplink up",
            f"-n {hub} link set cable{place} up",
            f"-n {hub} route add 192.0.2.{place}/32 dev cable{place}",
        ]
    try:
        for command in commands:
            done = subprocess.run(["ip", *command.split()], capture_output=True, text=True)
            if done.returncode:
                pytest.skip(f"this machine cannot make network namespaces: {done.stderr.strip()}")
        yield [["env", "no_proxy=*", "ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


@pytest.mark.slow
def test_from_keys_to_bundle_across_network_namespaces(
    machines, launch, cli, tables, tmp_path, survivors
):
    assert cli("coordinator", "keys", HUB).status == 0
    for name in ("site-a", "site-b", "stranger"):
        assert cli("site", "keys", name).status == 0
    few = {"method": "paper", "base_rounds": 1, "expert_rounds": 1, "widths": "16,8"}
    few |= {"start_timeout": 120}
    settings = [f"--set={name}={value}" for name, value in few.items()]

    def site(name, table, machine, *more):
        place = ["--coordinator", HUB, "--key", f"{name}.key", "--wait", "120"]
        return launch("site", "run", table, *place, *more, prefix=machine)

    first = site("site-a", tables[0], machines[1], "--release", "prototypes", "--json")
    hub = launch(
        "coordinator", "run", "site-a.pub", "site-b.pub", *settings, "--json", prefix=machines[0]
    )
    hub.until("Listening")
    stranger = site("stranger", tables[2], machines[2])
    second = site("site-b", tables[1], machines[2])
    stranger.finish(status=3)
    assert "has not registered this site's key" in stranger.output
    second.until("Answered")
    family = hub.family() + first.family() + second.family()
    for launched in (hub, first, second):
        launched.finish()
    assert survivors(family) == []
    assert "Withheld: prototypes" in second.output and "Released: prototypes" in first.output
    assert "prototypes.means" not in (tmp_path / "site-b.ledger.jsonl").read_text()

    withheld = ["site-b:prototypes", "fisher", "moments"]
    expected = latejoin.federate(tables[:2], engine="inprocess", withhold=withheld, **few)
    bundle = latejoin.load(tmp_path / "base.bundle")
    assert bundle.history == expected.history
    pd.testing.assert_frame_equal(bundle.predict(tables[2]), expected.predict(tables[2]), rtol=1e-4)
    assert hub.summary().items() > json.loads(cli("inspect", "base.bundle", "--json").out).items()
    assert hub.summary()["bundle"] == str(tmp_path / "base.bundle")
    ledger = str(tmp_path / "site-a.ledger.jsonl")
    told = {"name": "site-a", "releases": ["prototypes"], "ledger": ledger}
    assert first.summary().items() >= told.items()


def test_a_roll_call_that_fails_does_not_end_the_session(monkeypatch):
    monkeypatch.setattr(coordinator, "_ROLL_CALL_SECONDS", 0)
    link, told = Mock(), []
    link.online.side_effect = [{"north"}, latejoin.FederationError("timed out"), {"north", "south"}]
    watch = coordinator._roll_call(link, told.append)
    for _ in range(3):
        watch()
    assert told == ["north has connected.", "south has connected."]


@pytest.fixture
def keys(cli):
    cli("coordinator", "keys", "127.0.0.1")
    cli("site", "keys", "north")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("north.key", "must never leave its site"),
        ("north.pub north.pub", "Two sites would be named"),
        ("north.pub --set quorum=2", "needs more than these 1 sites"),
        ("north.pub --set min-class-records=1", "has no say in the setting min-class-records"),
        ("north.pub --listen https://hub", "is not an address"),
        ("north.pub --out coordinator.key", "is also an input"),
        ("north.pub --key north.key", "not the unencrypted private key"),
    ],
)
def test_a_coordinator_refuses_bad_input_before_it_starts(cli, keys, arguments, message):
    done = cli("coordinator", "run", "--listen", "127.0.0.1", *arguments.split())
    assert (done.status, message in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--release everything", "release should be"),
        ("--label grade", "grade"),
        ("--min-class-records 7", "could send nothing"),
        ("--key north.pub", "not a site's private key"),
        ("--certificate missing.crt", "Cannot read missing.crt"),
        ("--ledger site-a.csv", "is also an input"),
        ("--coordinator 127.0.0.1:70000", "is not an address"),
    ],
)
def test_a_site_refuses_bad_input_before_it_connects(cli, keys, tables, arguments, message):
    place = ["--coordinator", "127.0.0.1", "--key", "north.key", "--wait", "0"]
    done = cli("site", "run", "site-a.csv", *place, *arguments.split())
    assert (done.status, message in done.err) == (2, True), done.err
