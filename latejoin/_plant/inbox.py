"""A folder into which other programs put tables. The plant only reads it."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from latejoin._plant.results import Delivery
from latejoin._plant.steps import local_time
from latejoin._plant.store import FILE, Database
from latejoin_core.errors import InputError
from latejoin_core.names import printable

SETTLED = 2  # seconds without a change, after which a file is taken to be whole
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".filepart")


def waiting(db: Database, inbox: Path) -> list[tuple[Path, str]]:
    """The files that are new or have changed, the oldest first, each with its signature."""
    seen = dict(db.execute("SELECT path, signature FROM deliveries"))
    found = []
    for path, status in _files(inbox):
        signature = f"{status.st_size} {status.st_mtime_ns}"
        is_settled = abs(time.time() - status.st_mtime) >= SETTLED and status.st_size > 0
        if is_settled and seen.get(os.fsencode(path)) != signature:
            found.append((status.st_mtime_ns, path, signature))
    return [(path, signature) for _, path, signature in sorted(found)]


def _files(inbox: Path) -> Iterator[tuple[Path, os.stat_result]]:
    try:
        paths = list(inbox.absolute().iterdir())
    except OSError as error:
        raise InputError(
            f"Cannot read the inbox {printable(str(inbox))}: {error.strerror}. Name a folder."
        ) from None
    for path in paths:
        if path.name.startswith((".", "~$", FILE)) or path.suffix.lower() in _UNFINISHED:
            continue
        try:
            if path.is_file():
                yield path, path.stat()
        except OSError:  # it was taken away meanwhile
            continue


def note(db: Database, path: Path, signature: str, error: str) -> Delivery:
    now = time.time()
    name = printable(path.name)
    db.execute(
        "REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?)",
        [os.fsencode(path), name, signature, now, printable(error)],
    )
    return Delivery(name, local_time(now), error)


def deliveries(db: Database, limit: int) -> list[Delivery]:
    """A file that failed is listed for as long as it is there."""
    rows = db.execute("SELECT path, name, at, error FROM deliveries ORDER BY error = '', at DESC")
    found = (
        Delivery(name, local_time(at), error)
        for path, name, at, error in rows
        if not error or Path(os.fsdecode(path)).exists()
    )
    return [delivery for _, delivery in zip(range(limit), found, strict=False)]
