"""Sites on a Ray cluster that the test starts for itself, on loopback."""

import json
import re
import socket
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import latejoin
from latejoin_core.session.processes import LOOPBACK, quiet_environment, supervising
from server.cluster import joining_environment
from server.dispatch import wait_until
from simulation import _short_temporary_folder


@pytest.fixture
def cluster(tmp_path):
    """Its address, and the raylets of its head and second node. A third has an old NumPy."""
    (tmp_path / "numpy-1.0.dist-info").mkdir()
    (tmp_path / "numpy-1.0.dist-info" / "METADATA").write_text("Name: numpy\nVersion: 1.0\n")
    with supervising(_short_temporary_folder(), grace=0) as supervisor:
        child = supervisor.start("nodes", [Path(__file__).with_name("ray_cluster.py"), tmp_path])
        wait_until(lambda: "READY" in child.output() or not child.running, 180)
        assert "READY" in child.output(), child.output()
        address, *raylets = json.loads(re.search("READY(.*)", child.output())[1])
        yield address, *map(psutil.Process, raylets)


def site_workers(raylet):
    """No other worker loads pandas."""
    found = []
    for process in raylet.children():
        with suppress(psutil.Error):
            worker = "Agent" not in process.name()
            if worker and any("pandas" in each.path for each in process.memory_maps()):
                found.append(process)
    return found


@pytest.mark.slow
@pytest.mark.skipif(not psutil.LINUX, reason="it reads the workers' memory maps")
def test_a_cluster_runs_the_sites_outlives_a_node_and_names_a_wrong_one(stage, cluster, tmp_path):
    (address, head, second), busy = cluster, []
    sites = list(stage.frames.values())
    options = {"statistics_only": True, "secure": True, "site_cpus": 2}

    def kill_the_second_node(row):
        if row["step"] == 2:
            busy.extend(len(site_workers(node)) for node in (head, second))
            for process in [second, *second.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    there = latejoin.federate(
        sites, ray_address=address, callback=kill_the_second_node, ledgers=tmp_path, **options
    )
    assert len(busy) == 2 and all(busy)
    assert there.digest == latejoin.federate(sites, engine="inprocess", **options).digest
    assert len(list(tmp_path.glob("*.ledger.jsonl"))) == 3
    wait_until(lambda: not site_workers(head), 30)
    assert not site_workers(head)
    with pytest.raises(latejoin.FederationError, match=r"node '127.0.0.1 .*numpy is 1.0, not"):
        latejoin.federate(sites, ray_address=address)


@pytest.mark.parametrize("address", ["local", "head", "ray://127.0.0.1:1", "127.0.0.1:99999"])
def test_an_address_of_another_form_is_refused(address):
    with pytest.raises(latejoin.InputError, match="neither HOST:PORT"):
        joining_environment(address)


def test_an_address_where_nothing_listens_is_named_at_once(stage):
    with socket.socket() as silent:
        silent.bind((LOOPBACK, 0))
        address = f"{LOOPBACK}:{silent.getsockname()[1]}"
        with pytest.raises(latejoin.FederationError, match=f"No Ray cluster answers at '{address}"):
            latejoin.federate(list(stage.frames.values()), ray_address=address)


def test_only_ray_takes_an_address(stage):
    with pytest.raises(latejoin.InputError, match="Leave out the Ray address"):
        latejoin.federate(list(stage.frames.values()), engine="inprocess", ray_address="auto")


def test_nothing_joins_a_cluster_unasked_or_reads_the_users_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    environment = quiet_environment(tmp_path)
    assert "RAY_ADDRESS" not in environment
    assert environment["HOME"] == environment["USERPROFILE"] == str(tmp_path)


def test_a_sites_cpus_leave_the_bundle_as_it_is(stage):
    plain, roomy = (stage.run(statistics_only=True, site_cpus=cpus) for cpus in (1, 4))
    assert plain.digest == roomy.digest
