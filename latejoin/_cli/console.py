"""Results go to standard output; progress, warnings and errors to standard error."""

import codecs
import errno
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TextIO

from latejoin._cli import status_line
from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.session.progress import Event, Listener

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

_PLAIN_SIGNS = {"–": "-", "−": "-", "…": "...", "×": "x", "→": "->", "’": "'", "±": "+/-"}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENAMETOOLONG)
# torch, threads, shared libraries and the system have no MemoryError.
_NO_MEMORY = re.compile(
    r"allocate memory|not enough memory|can't start new thread|failed to map segment"
)


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Around a command: a narrow encoding, a full disk or full memory does not crash it."""
    codecs.register_error("latejoin", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="latejoin")
    try:
        try:
            yield
        finally:
            with until_nobody_reads():
                sys.stdout.flush()
    except (MemoryError, RuntimeError, OSError, ImportError) as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise InputError(
                "The machine ran out of memory. Close other programs, or give fewer records."
            ) from error
        if not isinstance(error, OSError) or error.errno not in _NO_ROOM:
            raise
        if error.filename is None:
            mute(sys.stdout)
        place = error.filename or "the output"
        raise InputError(f"Cannot write {place}: {error.strerror}.") from error


@contextmanager
def until_nobody_reads() -> Iterator[None]:
    """A reader such as `head` may have all that it wants. That is no failure of the command."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        mute(sys.stdout)


def mute(stream: TextIO) -> None:
    """After a failed write. Python would try again at exit, and print a traceback."""
    if stream in (sys.__stdout__, sys.__stderr__):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _spelled_out(error: Any) -> tuple[str, int]:
    letters = error.object[error.start : error.end]
    return "".join(_PLAIN_SIGNS.get(letter, ascii(letter)[1:-1]) for letter in letters), error.end


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    if stderr and (above := status_line.console()):
        return above
    status_line.clear()
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    # By default, rich would end the command with status 1.
    console.on_broken_pipe = lambda: mute(sys.stderr if stderr else sys.stdout)  # type: ignore[method-assign]
    if not console.is_terminal:  # a pipe has no width to fit, and a wrapped row breaks `grep`
        console.width = 1000
    return console


def say(text: str = "", style: str = "") -> None:
    if sys.stdout.isatty():
        _console().print(printable(text), style=style, soft_wrap=True)
        return
    status_line.clear()
    with until_nobody_reads():  # a pipe takes no style, and is spared the import of rich
        print(printable(text))


def note(text: str) -> None:
    _console(stderr=True).print(printable(text), style="dim", soft_wrap=True)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        _console(stderr=True).print(
            f"warning: {printable(message)}", style="yellow", soft_wrap=True
        )


def fail(message: str) -> None:
    _console(stderr=True).print(f"error: {printable(message)}", style="red", soft_wrap=True)


def show_json(summary: object) -> None:
    status_line.clear()
    with until_nobody_reads():
        print(json.dumps(summary, indent=2, allow_nan=False, default=asdict))


def plain(frame: "pd.DataFrame", orient: str = "records") -> object:
    """A table as JSON holds it."""
    return json.loads(frame.to_json(orient=orient, date_format="iso", default_handler=str))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers stand to the right, fractions with three decimals, and None as a dash."""
    from rich import box
    from rich.table import Table

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(header))
    for place, title in enumerate(header):
        numeric = not any(isinstance(row[place], str) for row in rows)
        table.add_column(printable(title), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    _console().print(table)


def _cell(value: object) -> str:
    if value is None or value != value:
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))


@contextmanager
def progress(starting: str) -> Iterator[Listener]:
    """A listener that shows a session's rounds on the status line, and its warnings above it."""

    def listener(event: Event) -> None:
        if event.warning:
            warn([event.warning])
        elif event.rounds > 1:
            count = f"{event.round:,} of {event.rounds:,}"
            status_line.update(f"{event.phase}, {count}", (event.round - 1) / event.rounds)
        elif event.phase:
            status_line.update(event.phase)

    with status_line.showing(starting):
        yield listener
