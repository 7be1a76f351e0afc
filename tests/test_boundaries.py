"""What each part may import, and that the joining site needs no network."""

import ast
import json
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split(",")))  # importing any of them now fails

def refuse_sockets(event, arguments):
    if event.startswith("socket."):
        raise RuntimeError(event)

sys.addaudithook(refuse_sockets)
from latejoin._cli import main
main()
"""


def imported_by(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.split(".")[0] for name in names}


def test_no_two_classes_share_a_name():
    packages = ("latejoin", "latejoin_core", "onboarding", "client", "server", "strategies")
    paths = [path for package in packages for path in (ROOT / package).rglob("*.py")]
    nodes = [node for path in paths for node in ast.parse(path.read_text()).body]
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert names["Bundle"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_simulation_stands_between_latejoin_and_the_floors_below():
    assert "latejoin" not in imported_by(ROOT / "simulation.py")
    for package in ("server", "client", "onboarding", "strategies", "latejoin_core"):
        for path in (ROOT / package).rglob("*.py"):
            assert "simulation" not in imported_by(path), path


@pytest.mark.parametrize(
    ("bundle", "absent"),
    [("paper_bundle", "flwr,ray"), ("default_bundle", "flwr,ray,torch,cryptography,httpx,tomli_w")],
)
@pytest.mark.slow
def test_onboarding_needs_no_socket_no_flower_and_torch_only_to_train(
    python, tmp_path, split, request, bundle, absent
):
    request.getfixturevalue(bundle).save(tmp_path / "base.bundle")
    split.pool.drop(columns="label").to_csv(tmp_path / "pool.csv", index=False)
    done = python(WITHOUT, absent, "onboard", "base.bundle", "pool.csv", "--json")
    assert done.status == 0, done.err
    assert len(json.loads(done.out)["classes"]) == 9


@pytest.mark.parametrize("command", ["--help", "inspect b.bundle", "predict b.bundle test.csv"])
@pytest.mark.slow
def test_serving_imports_nothing_heavy(python, tmp_path, default_bundle, split, command):
    default_bundle.save(tmp_path / "b.bundle")
    split.test.to_csv(tmp_path / "test.csv", index=False)
    done = python(WITHOUT, "torch,flwr,ray,sklearn,scipy,matplotlib", *command.split())
    assert (done.status, done.err) == (0, "")
    assert done.out


@pytest.mark.parametrize("name", ["client", "server"])
@pytest.mark.slow
def test_a_users_module_that_shadows_ours_is_named(python, tmp_path, split, name):
    (tmp_path / f"{name}.py").write_text("raise SystemExit('ran the user file')")
    split.test.to_csv(tmp_path / "a.csv", index=False)
    done = python("import latejoin; latejoin.federate(['a.csv'], engine='inprocess')")
    assert f"{name}.py shadows latejoin's own {name!r}" in done.err
