"""The two simulated engines, and the two ways to run them from a checkout."""

import os
import re
import signal
import socket
import subprocess
import sys
import uuid

import psutil
import pytest

import latejoin
from latejoin_core.evaluation.datasets import deal, open_dataset, roomy_shares
from latejoin_core.session.processes import INSTALL_ROOT, end_session, quiet_environment
from server.app import serve
from server.dispatch import wait_until
from server.inprocess import InProcessGrid


@pytest.fixture
def descendants(monkeypatch):
    """Finds the live processes started since, by a mark in their environment."""
    mark = uuid.uuid4().hex
    monkeypatch.setenv("LATEJOIN_TEST_MARK", mark)

    def find():
        processes = psutil.process_iter(["environ", "name"])
        return [
            process
            for process in processes
            if (process.info["environ"] or {}).get("LATEJOIN_TEST_MARK") == mark
            and process.pid != os.getpid()
        ]

    return find


@pytest.mark.slow
def test_the_script_gives_on_ray_the_in_process_bundle_and_leaves_nothing(tmp_path, descendants):
    command = [sys.executable, INSTALL_ROOT / "simulation.py", "--seed", "5", "--out", "."]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, descendants()) == (0, []), done.stderr
    assert float(re.search(r"New classes: (\d\.\d+)", done.stdout)[1]) > 0.5
    on_ray, grown = (latejoin.load(tmp_path / f"{name}.bundle") for name in ("base", "site"))
    assert len(grown.classes) > len(on_ray.classes)
    data = open_dataset("welds")
    sites = list(deal(data, roomy_shares(data), 5).sites.values())
    assert on_ray.digest == latejoin.federate(sites, engine="inprocess", seed=5).digest


@pytest.mark.slow
def test_flowers_own_command_runs_the_checkout(tmp_path_factory, descendants):
    home = tmp_path_factory.mktemp("flwr")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = {"FLWR_LOCAL_SUPERLINK_HTTP_API_PORT": str(probe.getsockname()[1])}
    bundle, environment = home / "base.bundle", quiet_environment(home) | port
    config = f'bundle="{bundle}" statistics-only=true'
    try:
        output = subprocess.check_output(
            ["flwr", "run", INSTALL_ROOT, "--stream", "--run-config", config],
            env=environment,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
    finally:  # `flwr run` leaves its SuperLink running
        end_session(*(process.pid for process in descendants()))
    assert f"The bundle is at {bundle}" in output and "ERROR" not in output, output
    assert len(latejoin.load(bundle).classes) == 6


def test_a_failure_shows_in_the_log_that_flowers_command_streams(caplog):
    with pytest.raises(latejoin.InputError):
        serve(None, {"quantile": 7})
    [line] = caplog.records
    assert (line.levelname, "The setting quantile should be" in line.message) == ("ERROR", True)


@pytest.mark.slow
def test_the_order_of_replies_changes_nothing(split, quick, monkeypatch):
    sites = list(split.sites.values())
    in_order = latejoin.federate(sites, engine="inprocess", **quick)
    assert latejoin.federate(sites, engine="inprocess", seed=6, **quick).digest != in_order.digest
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
    def ray_is_up():
        return any(process.info["name"] == "raylet" for process in descendants())

    for name, site in split.sites.items():
        site.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "base.bundle").write_text("the previous output")
    command = [sys.executable, "-m", "latejoin", "federate", *(f"{n}.csv" for n in split.sites)]
    command += ["--out", "base.bundle"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(ray_is_up, 120)
        assert ray_is_up()
        process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    wait_until(lambda: not descendants(), 30)
    assert descendants() == []
    assert (tmp_path / "base.bundle").read_text() == "the previous output"
