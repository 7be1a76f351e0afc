"""The packages that the offline kit leaves out, and what to say when one of them is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from latejoin_core.errors import InputError

_WITH_FLOWER = ("flwr", "cryptography", "httpx", "tomli_w")
_NEEDS = {
    "torch": "Training a network needs torch",
    "ray": "This engine needs Ray",
    **dict.fromkeys(_WITH_FLOWER, "Federating needs Flower and its packages"),
}


def require(*names: str) -> None:
    """Refuse before the work starts, where a failed import would only look like a lost site."""
    for name in names:
        if find_spec(name) is None:
            raise _absent(name)


@contextmanager
def explaining_absence() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        name = (error.name or "").split(".")[0]
        if name in _NEEDS and find_spec(name) is None:
            raise _absent(name) from error
        raise


def _absent(name: str) -> InputError:
    return InputError(
        f"{_NEEDS[name]}, which this installation lacks. Run it where latejoin is installed in "
        "full, and not from the offline kit."
    )
