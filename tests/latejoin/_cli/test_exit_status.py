"""Status 1 means an alarm and nothing else. The records are synthetic."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import latejoin
from latejoin._cli.exit_status import UNEXPECTED, status_of
from tests.onboarding.plants import site

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and rlimits")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("status")
    sites = [site(number, {"a": 40, "b": 40}, distance=0) for number in (1, 2)]
    bundle = latejoin.federate(sites, healthy="a", engine="inprocess", statistics_only=True)
    bundle.save(folder / "site.bundle")
    for name in "ab":
        site(3, {name: 20}, distance=0).to_csv(folder / f"{name}.csv", index=False)
    return folder


def status(folder, *words, **streams):
    command = [sys.executable, "-m", "latejoin", words[0], "site.bundle", *words[1:]]
    return subprocess.run(command, cwd=folder, check=False, **streams).returncode


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "expected"),
    [("monitor a.csv", 0), ("monitor b.csv --json", 1), ("predict b.csv", 0)],
)
def test_a_closed_pipe_leaves_the_status_as_it_was(folder, words, expected):
    reader, writer = os.pipe()
    os.close(reader)
    assert status(folder, *words.split(), stdout=writer, stderr=writer) == expected
    os.close(writer)


@pytest.mark.slow
def test_a_full_disk_or_full_memory_is_a_failure(folder):
    import resource

    with Path("/dev/full").open("w") as full:
        assert status(folder, "monitor", "a.csv", stdout=full, stderr=full) == 2

    def little_memory():
        resource.setrlimit(resource.RLIMIT_AS, (300 * 2**20,) * 2)

    assert status(folder, "monitor", "a.csv", preexec_fn=little_memory) == 2


def test_a_fault_of_our_own_has_its_own_status(capsys):
    assert status_of(lambda: 1 / 0) == UNEXPECTED
    assert "ZeroDivisionError" in capsys.readouterr().err
