"""The Flower app that a coordinator submits, and a site's check of it.

The app holds no code. It names the installed ServerApp and ClientApp, and the hash of their source.
"""

import io
import tomllib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from latejoin_core.errors import FederationError
from latejoin_core.session.install import release_hash

_ARCHIVE_MEMBERS = [".info/CONTENT", "pyproject.toml"]
_DEFINITION_BYTES = 1 << 20

RunConfig = Mapping[str, bool | int | float | str]


def write_app(folder: Path, run_config: RunConfig) -> None:
    """Write the app folder for one session."""
    folder.mkdir()
    (folder / "pyproject.toml").write_bytes(tomli_w.dumps(_definition(run_config)).encode())


def check_app(archive: bytes) -> None:
    """Refuse any app archive but the one that this installation would itself submit."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as app, app.open("pyproject.toml") as file:
            members = sorted(app.namelist())
            definition = tomllib.loads(file.read(_DEFINITION_BYTES).decode())
        theirs = str(definition["tool"]["latejoin"]["release"])
        expected = _definition(definition["tool"]["flwr"]["app"]["config"])
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
        raise _foreign() from None
    if theirs != release_hash():
        raise FederationError(
            f"The coordinator runs latejoin release {theirs[:12]!a} and this site has "
            f"{release_hash()[:12]!a}. Install the same version on both."
        )
    if members != _ARCHIVE_MEMBERS or definition != expected:
        raise _foreign()


def _foreign() -> FederationError:
    return FederationError(
        "The coordinator sent an app that is not this site's latejoin release, and nothing of it "
        "was run. Ask its operator to start the session with `latejoin coordinator run`."
    )


def _definition(run_config: RunConfig) -> dict[str, Any]:
    components = {"serverapp": "server.app:app", "clientapp": "client.app:app"}
    app = {"publisher": "latejoin", "components": components, "config": dict(run_config)}
    return {
        "project": {"name": "latejoin", "version": "1.0.0"},
        "tool": {"flwr": {"app": app}, "latejoin": {"release": release_hash()}},
    }
