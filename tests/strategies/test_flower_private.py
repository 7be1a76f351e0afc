"""What latejoin relies on in Flower beyond its public API. A failure names the thing that moved."""

import ast
import re
from importlib import import_module
from pathlib import Path

import flwr
import pytest

from latejoin_core.session.processes import INSTALL_ROOT
from strategies import flower_private

NAMES = [(home, name) for home, names in flower_private.HOMES.items() for name in names.split()]
PACKAGES = ("latejoin", "latejoin_core", "client", "onboarding", "server", "strategies")
SOURCES = [path for package in PACKAGES for path in (INSTALL_ROOT / package).rglob("*.py")]
PUBLIC = r"flwr(\.(app|clientapp|common|serverapp(\.strategy|\.exception)?|simulation))?"


def files_with(pattern):
    root = Path(flwr.__file__).parent
    found = (path for path in root.rglob("*.py*") if path.suffix in (".py", ".pyi"))
    return [str(p.relative_to(root)) for p in found if re.search(pattern, p.read_text("utf-8"))]


@pytest.mark.parametrize(("home", "name"), NAMES)
def test_a_private_name_is_where_it_was(home, name):
    try:
        assert getattr(flower_private, name) is getattr(import_module(home), name)
    except (ImportError, AttributeError):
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
    assert use in Path(flower_private.vce_api.__file__).read_text("utf-8")


def test_no_other_module_imports_a_private_name():
    strays = []
    for path in {*SOURCES, INSTALL_ROOT / "simulation.py"} - {Path(flower_private.__file__)}:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            modules += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            strays += [(path.name, name) for name in modules if name.split(".")[0] == "flwr"]
    assert len(strays) > 5
    assert [stray for stray in strays if not re.fullmatch(PUBLIC, stray[1])] == []
