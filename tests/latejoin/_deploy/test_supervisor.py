import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from latejoin._deploy.release import INSTALL_ROOT
from latejoin._deploy.supervisor import supervising

LAUNCHER = """
import signal, time
from latejoin._deploy.supervisor import supervising

signal.signal(signal.SIGINT, signal.default_int_handler)
PARENT = "import subprocess; sleeper = subprocess.Popen(['sleep', '600'], start_new_session=True)"
with supervising() as supervisor:
    child = supervisor.start("parent", ["-c", PARENT + "; print('up'); sleeper.wait()"])
    while "up" not in child.output():
        time.sleep(0.05)
    print(supervisor.scratch, flush=True)
    time.sleep(600)
"""


@pytest.mark.parametrize("death", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_launcher(death, survivors):
    with subprocess.Popen(
        [sys.executable, "-c", LAUNCHER], cwd=INSTALL_ROOT, stdout=subprocess.PIPE, text=True
    ) as launcher:
        scratch = Path(launcher.stdout.readline().strip())
        family = psutil.Process(launcher.pid).children(recursive=True)
        assert len(family) == 3  # the reaper, the child and its detached child
        launcher.send_signal(death)
    assert survivors(family, patience=30 if death == signal.SIGKILL else 0) == []
    assert not scratch.exists()


def test_a_failure_ends_the_children():
    with pytest.raises(KeyError), supervising() as supervisor:
        child = supervisor.start("sleeper", ["-c", "import time; time.sleep(600)"])
        raise KeyError
    assert not child.running
    assert not supervisor.scratch.exists()


def test_children_get_our_switches_and_none_of_the_users_flower_settings(monkeypatch):
    monkeypatch.setenv("FLWR_TELEMETRY_ENABLED", "1")
    monkeypatch.setenv("FLWR_INTERNAL_GRPC_FLEET_API", "1")
    with supervising() as supervisor:
        child = supervisor.start("show", ["-c", "import os; print(dict(os.environ))"])
        child.process.wait()
        assert "'FLWR_TELEMETRY_ENABLED': '0'" in child.output()
        assert "'FLWR_DISABLE_UPDATE_CHECK': '1'" in child.output()
        assert "FLWR_INTERNAL_GRPC_FLEET_API" not in child.output()
