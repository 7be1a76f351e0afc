import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from latejoin_core.session.processes import INSTALL_ROOT, supervising

LAUNCHER = """
import signal, time
from latejoin_core.session.processes import supervising

signal.signal(signal.SIGINT, signal.default_int_handler)
PARENT = "import subprocess; sleeper = subprocess.Popen(['sleep', '600'], start_new_session=True)"
with supervising() as supervisor:
    child = supervisor.start("parent", ["-c", PARENT + "; print('up'); sleeper.wait()"])
    while "up" not in child.output():
        time.sleep(0.05)
    print(supervisor.scratch, flush=True)
    time.sleep(600)
"""


def survivors(processes, patience=0):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + patience
    while any(map(running, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(filter(running, processes))


def first_words(child):
    while not child.output().endswith("\n"):
        time.sleep(0.02)
    return child.output()


@pytest.mark.parametrize("death", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_launcher(death):
    with subprocess.Popen(
        [sys.executable, "-c", LAUNCHER], cwd=INSTALL_ROOT, stdout=subprocess.PIPE, text=True
    ) as launcher:
        scratch = Path(launcher.stdout.readline().strip())
        family = psutil.Process(launcher.pid).children(recursive=True)
        assert len(family) == 3  # the reaper, the child and its detached child
        launcher.send_signal(death)
    assert survivors(family, patience=30 if death == signal.SIGKILL else 0) == []
    assert not scratch.exists()


def test_the_orphan_of_a_child_that_has_gone_is_ended():
    with supervising() as supervisor:
        leave = "import subprocess as s; print(s.Popen(['sleep', '600']).pid)"
        child = supervisor.start("parent", ["-c", leave])
        child.process.wait()
        orphan = psutil.Process(int(first_words(child)))
        assert survivors([orphan])
    assert survivors([orphan]) == []


def test_a_child_is_asked_to_stop_and_then_killed():
    deaf = "import signal as s, time; s.signal(s.SIGTERM, lambda *_: print('no')); print('up')"
    with supervising(grace=0.5) as supervisor:
        child = supervisor.start("deaf", ["-c", f"{deaf}; time.sleep(600)"])
        first_words(child)
        supervisor.stop([child])
        assert (child.output(), child.last_words()) == ("up\nno\n", "it was ended by signal 9")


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
