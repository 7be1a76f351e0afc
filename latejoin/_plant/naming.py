"""The names that a plant's answers may give."""

from collections.abc import Iterable

from latejoin._plant.setup import Setup
from latejoin_core.errors import InputError
from latejoin_core.names import (
    healthy_by_name,
    healthy_class,
    label_key,
    near_misses,
    quoted,
    tidy_label,
)
from latejoin_core.storage.bundle import Bundle

LONGEST_NAME = 200
LONGEST_NOTE = 10_000


class HeldBack(InputError):  # noqa: N818
    """A new name may be a slip, or another word for a class. With "!" at its end it is taken."""


def healthy_name(bundle: Bundle, setup: Setup, conditions: Iterable[str] = ()) -> str:
    """If nobody has named it, a class or an answer that is called so."""
    names = [*bundle.classes, *conditions]
    named = setup.healthy or bundle.healthy or healthy_by_name(names) or "healthy"
    return next((name for name in names if label_key(name) == label_key(named)), named)


def checked_healthy(name: str, bundle: Bundle) -> str:
    """It may be a class that the first log will bring, but not a slip for one of the bundle's."""
    return (
        healthy_class(name, bundle.classes)
        if near_misses(name, bundle.classes)
        else typed_name(name)
    )


def choices(bundle: Bundle, setup: Setup) -> list[str]:
    named = [name for name in bundle.classes if name not in bundle.history.unnamed]
    return list(dict.fromkeys([healthy_name(bundle, setup), *named]))


def typed_name(text: str) -> str:
    if len(name := tidy_label(text)) > LONGEST_NAME:
        raise InputError(
            f"{quoted(name)} is too long for a condition's name. Keep it to {LONGEST_NAME} letters."
        )
    return name


def typed_note(text: str) -> str:
    if len(text) > LONGEST_NOTE:
        raise InputError(f"A note may have up to {LONGEST_NOTE:,} letters. Shorten it.")
    return text.strip()
