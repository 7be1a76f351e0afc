"""The `processes` engine, with a real SuperLink and SuperNodes."""

import json
import tomllib
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import latejoin
from latejoin_core.packing import take_apart

pytestmark = pytest.mark.slow

PATIENT = {"start_timeout": 120, "round_timeout": 120}
TRAINED = PATIENT | {"method": "paper", "base_rounds": 2, "expert_rounds": 1, "widths": "16,8"}
SECURE = PATIENT | {"statistics_only": True, "secure": True, "min_sites": 2}
# The sites insist on secure sums, and one of them is restarted while the features are scaled.
SECURE |= {"policy": "secure", "disconnect": "site-b:scaling:1:1"}


def federate(launch, tables, settings, *more):
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    return launch("federate", *tables, "--engine", "processes", *flags, *more)


def started_with(launched, text):
    """The processes that have `text` in an argument, each with that argument."""
    found = []
    for process in launched.family():
        with suppress(psutil.NoSuchProcess):  # libraries run short commands as they load
            found += [(process, argument) for argument in process.cmdline() if text in argument]
    return found


def supernodes(launched):
    """Each SuperNode and its node config, by site."""
    found = {}
    for process, argument in started_with(launched, "--node-config="):
        config = tomllib.loads(Path(argument.partition("=")[2]).read_text())
        found[config["name"]] = process, config
    return found


def sent(tmp_path, site, field):
    ledger = tmp_path / "ledgers" / f"{site}.ledger.jsonl"
    lines = ledger.read_text().split("\n")[:-1] if ledger.exists() else []
    return [json.loads(line)[field] for line in lines]


def assert_matches_in_process(path, tables, settings):
    ours = latejoin.load(path)
    theirs = latejoin.federate(tables, engine="inprocess", **settings)
    assert (ours.history.sites, ours.doubts) == (theirs.history.sites, theirs.doubts)
    assert ours.history.assessment == theirs.history.assessment
    arrays, expected = take_apart(ours.model)[1], take_apart(theirs.model)[1]
    assert arrays.keys() == expected.keys()
    for name in arrays:
        np.testing.assert_allclose(arrays[name], expected[name], rtol=1e-4, atol=1e-6)


def test_one_site_is_stopped_and_restarted_and_another_is_killed(
    launch, tables, tmp_path, survivors, recwarn
):
    settings = TRAINED | {"withhold": "site-b:fisher", "disconnect": "site-a:base:1:1"}
    launched = federate(launch, tables, settings, "--ledgers", "ledgers")
    launched.wait_for(lambda: len(supernodes(launched)) == 3)
    before = supernodes(launched)
    launched.until("warning: site-a is missing")
    assert survivors([before["site-a"][0]]) == []

    # The server now waits for site-a to return, so site-c is idle. Frozen here, it dies with a
    # request waiting. Killed at any other time, it might be halfway through an upload.
    before["site-c"][0].suspend()
    launched.wait_for(lambda: 2 in sent(tmp_path, "site-b", "round"))
    assert supernodes(launched)["site-a"][0].pid != before["site-a"][0].pid
    family = launched.family()
    pids = {process.pid for process in family}
    ports = [one for one in psutil.net_connections() if one.pid in pids and one.status == "LISTEN"]
    before["site-c"][0].kill()
    launched.finish()

    assert "The process of site-c stopped: it was ended by signal 9" in launched.output
    assert ({one.laddr.ip for one in ports}, survivors(family)) == ({"127.0.0.1"}, [])
    given = {name: Path(config["data"]) for name, (_, config) in before.items()}
    assert [given[table.stem].stem for table in tables] == [table.stem for table in tables]
    assert not any(path.exists() for path in given.values())
    for site, released in (("site-a", True), ("site-b", False)):
        assert any("fisher" in kind for kind in sent(tmp_path, site, "kind")) == released
    outages = {"disconnect": ["site-a:base:1:1", "site-c:base:2"]}
    assert_matches_in_process(tmp_path / "base.bundle", tables, settings | outages)


def test_a_killed_server_resumes_a_secure_session_to_the_same_bundle(
    launch, tables, tmp_path, survivors
):
    launched = federate(launch, tables[:2], SECURE, "--ledgers", "ledgers")
    launched.wait_for(lambda: "summaries" in sent(tmp_path, "site-a", "phase"))
    family, [(server, _)] = launched.family(), started_with(launched, "flwr-serverapp")
    server.kill()
    launched.finish(status=3)
    assert "ended by signal 9. Run again with --resume" in launched.output
    assert survivors(family) == []
    assert not (tmp_path / "base.bundle").exists()

    before = sent(tmp_path, "site-a", "phase").count("scaling")
    federate(launch, tables[:2], SECURE, "--ledgers", "ledgers", "--resume").finish()
    assert sent(tmp_path, "site-a", "phase").count("scaling") == before > 0
    assert_matches_in_process(tmp_path / "base.bundle", tables[:2], SECURE)
