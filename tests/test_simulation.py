"""The two simulated engines."""

import os
import signal
import subprocess
import sys
import uuid

import psutil
import pytest

import latejoin
from server.dispatch import wait_until
from server.inprocess import InProcessGrid


@pytest.fixture
def descendants(monkeypatch):
    """Finds the live processes started since, by a mark in their environment."""
    mark = uuid.uuid4().hex
    monkeypatch.setenv("LATEJOIN_TEST_MARK", mark)

    def find():
        processes = psutil.process_iter(["environ", "name", "status"])
        return [
            process.info["name"]
            for process in processes
            if (process.info["environ"] or {}).get("LATEJOIN_TEST_MARK") == mark
            and process.pid != os.getpid()
        ]

    return find


@pytest.mark.slow
def test_ray_gives_the_same_bundle_as_in_process_and_leaves_nothing(split, quick, descendants):
    sites = list(split.sites.values())
    on_ray = latejoin.federate(sites, seed=5, **quick)
    assert descendants() == []
    assert on_ray.digest == latejoin.federate(sites, engine="inprocess", seed=5, **quick).digest
    assert on_ray.digest != latejoin.federate(sites, engine="inprocess", seed=6, **quick).digest


def test_the_order_of_replies_changes_nothing(split, quick, monkeypatch):
    sites = list(split.sites.values())
    in_order = latejoin.federate(sites, engine="inprocess", **quick)
    pull = InProcessGrid.pull_messages
    monkeypatch.setattr(InProcessGrid, "pull_messages", lambda grid, ids: pull(grid, ids)[::-1])
    assert latejoin.federate(sites, engine="inprocess", **quick).digest == in_order.digest


@pytest.mark.slow
def test_a_backend_that_cannot_start_is_an_error(split, quick, monkeypatch, tmp_path, descendants):
    (tmp_path / "ray.py").write_text("raise ImportError('this Ray is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(latejoin.FederationError, match=r"this Ray is broken.*--engine inprocess"):
        latejoin.federate(list(split.sites.values()), **quick)
    assert descendants() == []


@pytest.mark.slow
def test_a_backend_that_hangs_is_an_error(split, quick, monkeypatch, tmp_path, descendants):
    (tmp_path / "ray.py").write_text("import time; time.sleep(600)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(latejoin.FederationError, match="Ray was silent for 1 s"):
        latejoin.federate(list(split.sites.values()), start_timeout=1, round_timeout=1, **quick)
    assert descendants() == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_an_interrupted_run_leaves_no_ray_process(split, tmp_path, descendants, ending):
    for name, site in split.sites.items():
        site.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "base.bundle").write_text("the previous output")
    command = [sys.executable, "-m", "latejoin", "federate", *(f"{n}.csv" for n in split.sites)]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: "raylet" in descendants(), 120)
        assert "raylet" in descendants()
        process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    wait_until(lambda: not descendants(), 30)
    assert descendants() == []
    assert (tmp_path / "base.bundle").read_text() == "the previous output"
