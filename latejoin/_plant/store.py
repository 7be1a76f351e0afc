"""The folder's one SQLite file. Each act is one transaction, so it happens whole or not at all."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from latejoin_core import __version__
from latejoin_core.errors import InputError
from latejoin_core.names import command_line, printable

Database: TypeAlias = sqlite3.Connection

FILE = "plant.sqlite"
FORMAT = 1
APPLICATION = int.from_bytes(b"ltjn")
PATIENCE = 120  # seconds to wait for another writer, which may be adding millions of records

# Times are numbers on the plant's clock. Large columns come last, where no query walks over them.
SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);

-- What came in, and what people said of it.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL, summary TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0, warnings TEXT NOT NULL DEFAULT '[]'
);
CREATE TABLE machines (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
    records INTEGER NOT NULL DEFAULT 0, first REAL, last REAL, interval REAL NOT NULL DEFAULT 0,
    edition INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE pauses (machine INTEGER NOT NULL, position INTEGER NOT NULL, length REAL NOT NULL);
CREATE INDEX pauses_by_length ON pauses (machine, length);
CREATE TABLE blocks (
    machine INTEGER NOT NULL, number INTEGER NOT NULL, first REAL NOT NULL, last REAL NOT NULL,
    count INTEGER NOT NULL, summary BLOB NOT NULL, times BLOB NOT NULL, steps BLOB NOT NULL,
    files TEXT, readings BLOB NOT NULL, UNIQUE (machine, number)
);
CREATE INDEX blocks_by_time ON blocks (machine, last, number);
CREATE TABLE fleets (step INTEGER PRIMARY KEY, digest TEXT NOT NULL, bundle BLOB NOT NULL);
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, step INTEGER NOT NULL, machine TEXT, start REAL NOT NULL,
    end REAL NOT NULL, tie INTEGER, condition TEXT NOT NULL, guess TEXT NOT NULL,
    is_new INTEGER NOT NULL, note TEXT NOT NULL, alarm TEXT, horizon TEXT
);
CREATE INDEX answers_by_step ON answers (step);
CREATE TABLE corrections (
    step INTEGER PRIMARY KEY, answer INTEGER NOT NULL, condition TEXT NOT NULL,
    is_new INTEGER NOT NULL
);
CREATE TABLE responses (
    step INTEGER PRIMARY KEY, machine TEXT NOT NULL, condition TEXT NOT NULL, start REAL NOT NULL,
    end REAL NOT NULL, note TEXT NOT NULL, until REAL
);
CREATE TABLE deliveries (
    path BLOB PRIMARY KEY, name TEXT NOT NULL, signature TEXT NOT NULL, at REAL NOT NULL,
    error TEXT NOT NULL
);

-- What follows from those, and can be worked out again.
CREATE TABLE model (id INTEGER PRIMARY KEY CHECK (id = 1), digest TEXT NOT NULL, bundle BLOB);
CREATE TABLE verdicts (
    machine INTEGER NOT NULL, number INTEGER NOT NULL, last REAL NOT NULL, peak REAL,
    verdicts BLOB NOT NULL
);
CREATE INDEX peaks ON verdicts (machine, number, last, peak);
CREATE TABLE memories (
    machine INTEGER NOT NULL, position INTEGER NOT NULL, memory BLOB NOT NULL,
    UNIQUE (machine, position)
);
CREATE TABLE outdated (machine INTEGER PRIMARY KEY);
CREATE TABLE watches (
    machine INTEGER PRIMARY KEY, state TEXT NOT NULL, severity REAL, pause REAL NOT NULL
);
CREATE TABLE alarms (
    machine INTEGER NOT NULL, condition TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
    raised REAL NOT NULL, records INTEGER NOT NULL, open INTEGER NOT NULL,
    confirmed INTEGER NOT NULL, severity REAL, rising INTEGER NOT NULL, features TEXT NOT NULL
);
CREATE INDEX alarms_by_time ON alarms (machine, end);
CREATE INDEX open_alarms ON alarms (machine) WHERE open;
"""

_TROUBLES = {
    "FULL": "The disk of {} is full. Make room, and try again.",
    "IOERR": "Cannot read or write {}. Check that its disk is there and has room.",
    "BUSY": "Another program has kept {} busy for two minutes. Try again when it has finished.",
    "READONLY": "Cannot write {}. Check its permissions.",
    "CANTOPEN": "Cannot open {}. Check its permissions, and that its disk has room.",
    "CORRUPT": "{} is damaged. Restore it from a backup.",
    "NOTADB": "{} is damaged, or is not a plant's. Restore it from a backup.",
    "TOOBIG": "That is too large for {}, which takes a bundle of up to 1 GB.",
}


class StoreError(InputError):
    """The fault is the folder's, and not that of what was to go into it."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE

    @property
    def files(self) -> list[Path]:
        return [self.folder / f"{FILE}{ending}" for ending in ("", "-wal", "-shm")]

    @contextmanager
    def reading(self) -> Iterator[Database]:
        """The plant as it was at one moment. A writer does not hold it up."""
        with self._opened() as db:
            db.execute("BEGIN")
            self._check_format(db)
            yield db

    @contextmanager
    def writing(self) -> Iterator[Database]:
        with self._opened() as db:
            db.execute("BEGIN IMMEDIATE")
            self._check_format(db)
            yield db
            db.execute("COMMIT")

    @contextmanager
    def creating(self) -> Iterator[Database]:
        """A file with no tables is what an interrupted start leaves, so it may be used."""
        with self._opened("rwc") as db:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("BEGIN IMMEDIATE")
            if db.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise StoreError(
                    f"{printable(str(self.folder))} already holds a plant, and was left as it is. "
                    "Name another folder, or give it a newer bundle with `latejoin plant update`."
                )
            for statement in SCHEMA.split(";"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION}")
            db.execute(f"PRAGMA user_version = {FORMAT}")
            yield db
            db.execute("COMMIT")

    @contextmanager
    def _opened(self, mode: str = "rw") -> Iterator[Database]:
        """Closing it rolls back whatever was not committed."""
        if mode == "rw" and not self.path.is_file():
            raise self._no_plant()
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, PATIENCE, isolation_level=None, uri=True)) as db:
                db.execute("PRAGMA synchronous = FULL")  # a commit outlives a power cut
                yield db
        except UnicodeEncodeError:
            raise InputError("That text is not valid Unicode. Type it again.") from None
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "_").split("_")[1]
            if code not in _TROUBLES:
                raise
            trouble = _TROUBLES[code].format(printable(str(self.path)))
            raise StoreError(f"{trouble} Nothing was changed.") from error

    def _check_format(self, db: Database) -> None:
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION:
            raise self._no_plant()
        if version > FORMAT:
            raise StoreError(
                f"{printable(str(self.folder))} has format {version}, and latejoin {__version__} "
                f"reads plants up to format {FORMAT}. Upgrade latejoin."
            )

    def _no_plant(self) -> StoreError:
        command = command_line(["latejoin", "plant", "init", self.folder, "BUNDLE"])
        return StoreError(
            printable(f"{self.folder} is no plant's folder. Check the name, or run `{command}`.")
        )


def fact(db: Database, name: str, default: Any = None) -> Any:
    found = db.execute("SELECT json FROM facts WHERE name = ?", [name]).fetchone()
    return json.loads(found[0]) if found else default


def set_fact(db: Database, name: str, value: object) -> None:
    db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])
