import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from latejoin_core.session.processes import INSTALL_ROOT

SEARCH_PATH = os.pathsep.join(map(str, [INSTALL_ROOT, Path(__file__).parent / "stalled"]))


@pytest.fixture
def survivors():
    """Which of some processes still run."""

    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return lambda processes: list(filter(running, processes))


@pytest.fixture
def launch(tmp_path):
    """Start `latejoin` as its own process. Whatever still runs after the test is ended."""
    started = []

    def start(*arguments, folder=tmp_path, prefix=()):
        started.append(Launched([*prefix, sys.executable, "-m", "latejoin", *arguments], folder))
        return started[-1]

    yield start
    for launched in started:
        launched.process.terminate()
        launched.process.communicate()


class Launched:
    def __init__(self, command, folder):
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | {"PYTHONPATH": SEARCH_PATH, "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.output = ""

    def until(self, text):
        """Read the output up to the next line that starts with `text`."""
        for line in self.process.stdout:
            self.output += line
            if line.startswith(text):
                return
        pytest.fail(f"{text!r} never came:\n{self.output}")

    def wait_for(self, condition):
        while not condition():
            assert self.process.poll() is None, self.output + self.process.stdout.read()
            time.sleep(0.05)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def finish(self, status=0):
        self.output += self.process.stdout.read()
        assert self.process.wait() == status, self.output
        assert "Traceback" not in self.output

    def summary(self):
        """What `--json` printed."""
        return json.loads(self.output[self.output.rindex("\n{\n") :])


@pytest.fixture
def tables(split, tmp_path):
    """Three sites' synthetic tables, as files."""
    for name, frame in split.sites.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    return [tmp_path / f"{name}.csv" for name in split.sites]
