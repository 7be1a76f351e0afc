import json

import pytest

import latejoin


@pytest.mark.filterwarnings("ignore::latejoin_core.errors.LatejoinWarning")
def test_inspect_shows_disclosures_contributors_and_configurations(cli, split, quick, tmp_path):
    latejoin.federate(
        list(split.sites.values()),
        method="paper",
        engine="inprocess",
        withhold=["prototypes", "moments", "site-b:fisher"],
        disconnect=["site-c:experts:1"],
        **quick,
    ).save(tmp_path / "base.bundle")
    summary = json.loads(cli("inspect", "base.bundle", "--json").out)
    assert summary["discloses"].keys() & {"prototypes", "fisher", "moments"} == {"fisher"}
    assert summary["memories"] == ["local", "ewc", "lwf", "frozen-head", "finetune"]
    shown = [" ".join(line.split()) for line in cli("inspect", "base.bundle").out.splitlines()]
    assert "site-b 36 6 10 of 10 the essentials only" in shown
    assert "site-c 36 6 5 of 10 fisher" in shown
    assert (
        "Not dual, global, for want of the 'prototypes' release, which this bundle lacks." in shown
    )
