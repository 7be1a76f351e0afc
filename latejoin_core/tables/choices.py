"""The user's choices for every file that one piece of work reads."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeAlias

from latejoin_core.files import PathLike

Choice: TypeAlias = str | float | Mapping[str, str | float] | None

_choices: ContextVar[Mapping[str, Choice]] = ContextVar("choices")


@contextmanager
def table_options(
    *,
    encoding: Choice = None,
    sheet: Choice = None,
    window: Choice = None,
    rate: Choice = None,
    label_from: Choice = None,
) -> Iterator[None]:
    """Read the files inside the `with` block with these choices.

    encoding: of a text file, such as "cp1250". By default it is detected.
    sheet: of a workbook, by name or by number from 1. By default, the one that holds the table.
    window, rate, label_from: for a folder of recordings, as for `features`.
    Each may be a mapping from file names to choices, in which "" stands for any other file.
    """
    recordings = {"window": window, "rate": rate, "label_from": label_from}
    token = _choices.set({"encoding": encoding, "sheet": sheet, **recordings})
    try:
        yield
    finally:
        _choices.reset(token)


def chosen(option: str, path: PathLike) -> str | None:
    choice = _choices.get({}).get(option)
    if isinstance(choice, Mapping):
        by_path = {Path(name): value for name, value in choice.items()}
        names = (Path(path), Path(Path(path).name), Path())
        choice = next((by_path[name] for name in names if name in by_path), None)
    return None if choice is None else str(choice)
