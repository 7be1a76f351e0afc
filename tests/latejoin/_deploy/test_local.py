"""The `processes` engine, with a real SuperLink and SuperNodes. A round takes some 4 s."""

import json
import tomllib
from pathlib import Path

import numpy as np

import latejoin
from latejoin_core.packing import take_apart

FEW = {"method": "paper", "base_rounds": 2, "expert_rounds": 1, "widths": "16,8"}
FEW |= {"start_timeout": 120, "round_timeout": 120}


def federate(launch, tables, *more):
    settings = [f"--set={name}={value}" for name, value in FEW.items()]
    return launch("federate", *tables, "--engine", "processes", *settings, *more)


def supernodes(launched):
    """Each SuperNode and its node config, by site."""
    found = {}
    for process in launched.family():
        for argument in process.cmdline():
            if argument.startswith("--node-config="):
                config = tomllib.loads(Path(argument.partition("=")[2]).read_text())
                found[config["name"]] = process, config
    return found


def assert_matches_in_process(path, tables, **settings):
    ours = latejoin.load(path)
    theirs = latejoin.federate(tables, engine="inprocess", **FEW, **settings)
    assert ours.history == theirs.history
    arrays, expected = take_apart(ours.model)[1], take_apart(theirs.model)[1]
    assert arrays.keys() == expected.keys()
    for name in arrays:
        np.testing.assert_allclose(arrays[name], expected[name], rtol=1e-4, atol=1e-6)


def test_a_clean_run_matches_the_in_process_engine(launch, tables, tmp_path, survivors):
    launched = federate(launch, tables, "--withhold", "site-b:fisher", "--ledgers", "ledgers")
    launched.until("schema")
    family, sites = launched.family(), supernodes(launched)
    listening = {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"}
    launched.finish()
    assert listening == {"127.0.0.1"}
    assert survivors(family) == []
    assert {name: Path(config["data"]).stem for name, (_, config) in sites.items()} == {
        table.stem: table.stem for table in tables
    }
    assert not Path(sites["site-a"][1]["data"]).exists()
    assert_matches_in_process(tmp_path / "base.bundle", tables, withhold="site-b:fisher")
    for name, fisher in (("site-a", True), ("site-b", False)):
        lines = (tmp_path / "ledgers" / f"{name}.ledger.jsonl").read_text().splitlines()
        assert any("fisher" in json.loads(line)["kind"] for line in lines) == fisher


def test_one_site_is_stopped_and_restarted_and_another_is_killed(
    launch, tables, tmp_path, survivors, recwarn
):
    launched = federate(launch, tables, "--disconnect", "site-a:scaling:1:1")
    launched.until("schema")
    before = supernodes(launched)
    launched.until("warning: site-a is missing")
    assert survivors([before["site-a"][0]]) == []
    launched.until("experts")
    assert supernodes(launched)["site-a"][0].pid != before["site-a"][0].pid
    family = launched.family()
    before["site-c"][0].kill()
    launched.finish()
    assert "The process of site-c stopped: it was ended by signal 9" in launched.output
    assert survivors(family) == []

    bundle = latejoin.load(tmp_path / "base.bundle")
    # The kill races with site-c's reply, so the bundle says which round it missed first.
    first = "thresholds" if "experts" in bundle.history.sites["site-c"].rounds else "experts"
    outages = ["site-a:scaling:1:1", f"site-c:{first}:1"]
    assert_matches_in_process(tmp_path / "base.bundle", tables, disconnect=outages)


def test_a_killed_server_resumes_to_the_same_bundle(launch, tables, tmp_path, survivors):
    launched = federate(launch, tables[:2])
    launched.until("experts")
    family = launched.family()
    next(p for p in family if "flwr-serverapp" in " ".join(p.cmdline())).kill()
    launched.finish(status=3)
    assert "ended by signal 9. Run again with --resume" in launched.output
    assert survivors(family) == []
    assert not (tmp_path / "base.bundle").exists()

    resumed = federate(launch, tables[:2], "--resume")
    resumed.finish()
    assert "scaling" not in resumed.output
    assert_matches_in_process(tmp_path / "base.bundle", tables[:2])
