"""What latejoin relies on in Flower beyond its public API. A failure names the thing that moved."""

import ast
import re
from importlib import import_module
from pathlib import Path

import flwr
import pytest

from latejoin._deploy import flower_private
from latejoin_core.session.processes import INSTALL_ROOT

PACKAGES = ("latejoin", "latejoin_core", "client", "onboarding", "server", "strategies")
SOURCES = [path for package in PACKAGES for path in (INSTALL_ROOT / package).rglob("*.py")]
USERS = ["client/on_ray.py", "latejoin/_deploy/flower_private.py", "server/inprocess.py"]
USERS += ["strategies/envelope.py"]
PUBLIC = r"flwr(\.(app|common|simulation|(client|server)app(\.(mod|typing|strategy|exception))?))?"


def files_with(pattern):
    root = Path(flwr.__file__).parent
    found = (path for path in root.rglob("*.py*") if path.suffix in (".py", ".pyi"))
    return [str(p.relative_to(root)) for p in found if re.search(pattern, p.read_text("utf-8"))]


def private_names(path):
    """Each as the module that it is taken from, and its name there."""
    found = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            found += [(getattr(node, "module", each.name) or "", each.name) for each in node.names]
    flowers = [(home, name) for home, name in found if home.split(".")[0] == "flwr"]
    return [(home, name) for home, name in flowers if not re.fullmatch(PUBLIC, home)]


@pytest.mark.parametrize(
    ("home", "name"), [each for user in USERS for each in private_names(INSTALL_ROOT / user)]
)
def test_a_private_name_is_where_it_was(home, name):
    try:
        exec(f"from {home} import {name}", {})
    except ImportError:
        now = files_with(rf"(?m)^(class|def) {name}\b") or "nowhere"
        pytest.fail(f"Flower {flwr.__version__} has no {home}.{name}. It is defined in: {now}")


@pytest.mark.parametrize(
    ("file", "phrase"),
    [(file, phrase) for file, phrases in flower_private.PHRASES.items() for phrase in phrases],
)
def test_flower_still_has_the_log_lines_and_waits_that_a_site_relies_on(file, phrase):
    source = (Path(flwr.__file__).parent / file).read_text("utf-8")
    assert phrase in source, f"{phrase!r} is now in: {files_with(re.escape(phrase)) or 'nowhere'}"


@pytest.mark.parametrize(
    "use", ["raybackend import RayBackend", "with ThreadPoolExecutor()", "=add_messages_to_queue,"]
)
def test_the_simulation_runtime_still_uses_what_our_backend_replaces(use):
    assert use in Path(import_module("flwr.server.superlink.fleet.vce.vce_api").__file__).read_text(
        "utf-8"
    )


def test_no_other_module_imports_a_private_name():
    users = filter(private_names, [*SOURCES, INSTALL_ROOT / "simulation.py"])
    assert sorted(path.relative_to(INSTALL_ROOT).as_posix() for path in users) == USERS
