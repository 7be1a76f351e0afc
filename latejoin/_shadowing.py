"""Some of our top-level names are common ones, and a user's own file can hide them."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from latejoin_core.errors import InputError

OURS = ("client", "server", "onboarding", "strategies", "simulation")


def refuse_shadows(*names: str) -> None:
    """Raise InputError if importing one of these names would run a file that is not ours."""
    root = Path(__file__).resolve().parents[1]
    for name in names:
        spec = find_spec(name)
        found = Path(spec.origin).resolve() if spec and spec.origin else None
        if found and found not in (root / name / "__init__.py", root / "simulation.py"):
            raise InputError(
                f"{found} shadows latejoin's own {name!r} module. "
                "Rename it, or run from another folder."
            )


@contextmanager
def explaining_shadows() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        refuse_shadows(*(name for name in OURS if (error.name or "").split(".")[0] == name))
        raise
