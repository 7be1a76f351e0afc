"""What is installed here, so that two machines can tell whether they would compute alike."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from latejoin_core import __version__
from latejoin_core.session.processes import INSTALL_ROOT

_PROTOCOL_PACKAGES = ("client", "latejoin_core", "server", "strategies")
_LIBRARIES = ("flwr", "numpy", "pandas", "scipy", "torch")


@cache
def release_hash(root: Path = INSTALL_ROOT) -> str:
    """SHA-256 of the source that takes part in a session, whatever its line endings."""
    digest = hashlib.sha256()
    sources = (path for name in _PROTOCOL_PACKAGES for path in (root / name).rglob("*.py"))
    for name in sorted(path.relative_to(root).as_posix() for path in sources):
        source = (root / name).read_bytes().replace(b"\r\n", b"\n")
        digest.update(name.encode() + b"\0" + hashlib.sha256(source).digest())
    return digest.hexdigest()


def versions() -> dict[str, str]:
    """Of latejoin and of what a site computes with. A build's tag, such as +cpu, is left out."""
    libraries = {name: version(name).partition("+")[0] for name in _LIBRARIES}
    return {"latejoin": f"{__version__} with source {release_hash()[:12]}", **libraries}
