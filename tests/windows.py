"""The offline kit on Python for Windows, under Wine. `make windows` runs this, and CI does not.

WINE_PYTHON is a program that runs that Python, and KIT is the kit's folder.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests import test_tutorial
from tests.conftest import Finished

KIT, WINE_PYTHON = (Path(os.environ[name]).absolute() for name in ("KIT", "WINE_PYTHON"))
CALL = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
OLD_BUNDLES = Path(__file__).parent / "compatibility" / "format-1"


def wine(*arguments, folder=None):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    command = [WINE_PYTHON, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=clean, capture_output=True, timeout=900)
    texts = (text.decode("cp1252").replace("\r\n", "\n") for text in (done.stdout, done.stderr))
    out, err = texts
    return Finished(done.returncode, out.replace(" | ", "   "), err)  # as a table is ruled in ASCII


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """Those of a new environment, into which the line in the kit's README has installed it."""
    home = tmp_path_factory.mktemp("line pc")
    assert wine("-m", "venv", f"Z:{home}").status == 0
    (install,) = re.findall(r"python (-m pip .*)", (KIT / "README.txt").read_text())
    done = wine("-c", CALL, f"Z:{home}/Scripts/python.exe", *install.split(), folder=KIT)
    assert done.status == 0, done.err
    return f"Z:{home}/Scripts"


@pytest.fixture
def windows(scripts, cli):
    return lambda *arguments: wine("-c", CALL, f"{scripts}/latejoin.exe", *arguments)


def test_the_kit_is_small_and_lacks_only_what_federates(scripts):
    assert sum(path.stat().st_size for path in KIT.rglob("*")) < 200e6
    lines = wine("-c", CALL, f"{scripts}/python.exe", "-m", "pip", "check").out.splitlines()
    assert {line.split()[0] for line in lines} == {"latejoin"}
    assert {"torch,", "flwr,", "ray,"} <= {line.split()[3] for line in lines}


def test_the_tutorial_after_its_federation(cli, windows, tmp_path):
    def either(command, *arguments):
        return (cli if command == "federate" else windows)(command, *arguments)

    test_tutorial.test_from_three_spreadsheets_to_a_deployed_model(either, tmp_path)
    assert windows("inspect", "pumps.bundle").status == 0
    fitted = windows("personalize", "pumps.bundle", "inspected.csv", "--label", "condition")
    assert fitted.status == 0, fitted.err

    log = pd.read_csv("inspected.csv").sort_values("condition", key=lambda own: own != "healthy")
    log["time"] = pd.date_range("2025-03-30", periods=len(log), freq="h").strftime("%d %b %Y %H:%M")
    log.to_excel("März log.xlsx", index=False)
    outputs = ("--out", "alarms.xlsx", "--report", "trend.html", "--json")
    here, there = (
        run("monitor", "pumps.bundle", "März log.xlsx", *outputs) for run in (cli, windows)
    )
    assert (there.status, json.loads(there.out)) == (1, json.loads(here.out))
    assert "has shown" in Path("trend.html").read_text(encoding="utf-8")

    assert windows("plant", "init", "north", "pumps.bundle").status == 0
    assert windows("plant", "add", "north", "März log.xlsx").status == 1
    assert json.loads(windows("plant", "status", "north", "--json").out)["records"] == len(log)


def test_recordings(cli, windows):
    Path("line/good").mkdir(parents=True)
    pd.DataFrame({"acc": [at % 7 for at in range(512)]}).to_csv("line/good/1.csv", index=False)
    for run, out in ((cli, "here.csv"), (windows, "there.csv")):
        assert run("features", "line", "--window", 128, "--rate", 1000, "--out", out).status == 0
    pd.testing.assert_frame_equal(pd.read_csv("here.csv"), pd.read_csv("there.csv"), atol=1e-6)


@pytest.mark.parametrize(
    ("command", "needs"),
    [("federate site-a.csv site-b.csv", "Flower"), ("onboard paper-base.bundle pool.csv", "torch")],
)
def test_what_the_kit_cannot_do_is_said(windows, tmp_path, command, needs):
    shutil.copytree(OLD_BUNDLES, tmp_path, dirs_exist_ok=True)
    done = windows(*command.split())
    assert done.status == 2
    assert f"needs {needs}" in done.err and "Traceback" not in done.err
