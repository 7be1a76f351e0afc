"""The line on which a terminal shows what a command is doing. A pipe gets nothing of it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from latejoin_core.activity import watching
from latejoin_core.names import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_bar: "Progress | None" = None


@contextmanager
def showing(what: str) -> Iterator[None]:
    """Results clear the line, so work that follows them asks for it again."""
    global _bar
    if (outermost := _bar is None) and sys.stderr.isatty():
        _bar = _started()
    update(what)
    try:
        with watching(update):
            yield
    finally:
        if outermost:
            clear()


# For a command: the line shows from its start, imports included, to its first result.
with_status_line = showing("starting")


def update(what: str, share: float | None = None) -> None:
    if _bar:
        task = _bar.tasks[0]
        # Never quite finished, which would stop the clock.
        task.total, task.completed = (None, 0) if share is None else (1, min(share, 0.999))
        text = printable(what)
        _bar.update(task.id, description=text, refresh=text != task.description)


def clear() -> None:
    global _bar
    if _bar:
        _bar.stop()
        _bar = None


def console() -> "Console | None":
    """While the line shows, what prints above it."""
    return _bar.console if _bar else None


def _started() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("starting", total=None)
    bar.start()
    return bar
