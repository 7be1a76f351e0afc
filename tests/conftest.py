import os
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import latejoin
from latejoin_core.evaluation.datasets import Shares, deal, welds
from latejoin_core.session.processes import NO_CALLS_HOME

ROOT = Path(__file__).parents[1]
os.environ.update(NO_CALLS_HOME)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("LATEJOIN_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent: set LATEJOIN_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def quick():
    """Settings for tests of the plumbing, where accuracy does not matter."""
    return {"base_rounds": 3, "expert_rounds": 2}


@pytest.fixture(scope="session")
def split():
    """The synthetic welds in the paper's split: `sites` by name, and labelled `pool` and `test`."""
    return deal(welds(), Shares(), seed=0)


@pytest.fixture(scope="session")
def paper_bundle(split):
    return latejoin.federate(list(split.sites.values()), method="paper", engine="inprocess")


@pytest.fixture(scope="session")
def default_bundle(split):
    return latejoin.federate(list(split.sites.values()), engine="inprocess")


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run `latejoin` with these arguments, in this process and in an empty folder."""
    from latejoin._cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda number, handler: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["latejoin", *map(str, arguments)])
        status = 0
        with warnings.catch_warnings():
            try:
                main()
            except SystemExit as stop:
                status = stop.code or 0
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture
def python(tmp_path):
    """Run this source in a fresh interpreter, in an empty folder."""

    def run(source, *arguments):
        command = [sys.executable, "-c", source, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        return Finished(done.returncode, done.stdout, done.stderr)

    return run
