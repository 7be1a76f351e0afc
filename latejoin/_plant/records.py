"""Each machine's records in order of time, stored in blocks that carry their own summaries."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latejoin._plant.store import Database
from latejoin_core.errors import InputError
from latejoin_core.names import label_key, quoted
from latejoin_core.tables.chronology import usual_step

BLOCK = 256  # records. Every block but a machine's last is full, so a position tells its block
LONGEST_STEPS = 3  # of a machine's, which tell the pauses that recur
_COLUMNS = "times, steps, files, readings"


@dataclass(frozen=True, eq=False)
class StoredRecords:
    """The windows of one recording share a time."""

    times: np.ndarray
    steps: np.ndarray  # the step that brought each
    files: np.ndarray  # the name of each one's recording, or ""
    readings: np.ndarray  # (records, stored columns), which may lack the columns that came later

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: np.ndarray | slice) -> "StoredRecords":
        return StoredRecords(
            self.times[chosen], self.steps[chosen], self.files[chosen], self.readings[chosen]
        )

    @classmethod
    def joined(cls, parts: Sequence["StoredRecords"]) -> "StoredRecords":
        if not parts:
            return cls(np.empty(0), np.empty(0, int), np.empty(0, object), np.empty((0, 0)))
        if len(parts) == 1:
            return parts[0]
        width = max(part.readings.shape[1] for part in parts)
        return cls(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.steps for part in parts]),
            np.concatenate([part.files for part in parts]),
            np.concatenate([widened(part.readings, width) for part in parts]),
        )

    @property
    def recordings(self) -> np.ndarray:
        """A number that the windows of one recording share. A logger may use one name again."""
        is_same = (self.files[1:] == self.files[:-1]) & (self.steps[1:] == self.steps[:-1])
        return np.cumsum(np.append(False, ~is_same | (self.files[1:] == "")))[: len(self)]

    def values(self, places: Sequence[int]) -> np.ndarray:
        """The readings of some of the stored columns."""
        return widened(self.readings, max(places) + 1).take(places, axis=1)


@dataclass(frozen=True)
class Series:
    """One machine's records, as a whole."""

    id: int
    key: str
    name: str
    records: int
    first: float
    last: float
    interval: float  # the usual time between its newest records, or 0
    edition: int  # another whenever a stored record changes or moves, but not for one that follows


def widened(readings: np.ndarray, width: int) -> np.ndarray:
    if (lacking := width - readings.shape[1]) <= 0:
        return readings
    return np.pad(readings, ((0, 0), (0, lacking)), constant_values=np.nan)


def all_series(db: Database, key: str | None = None) -> list[Series]:
    """Or only the one with this key, if it has records."""
    query = "SELECT * FROM machines WHERE records > 0 AND (?1 IS NULL OR key = ?1) ORDER BY id"
    return [Series(*row) for row in db.execute(query, [key])]


def existing_series(db: Database, name: str) -> Series:
    if found := all_series(db, label_key(name)):
        return found[0]
    raise InputError(f"The plant has no records of a machine called {quoted(name)}.")


def series_named(db: Database, name: str) -> Series:
    """Names match as labels do. A new one begins a series."""
    key = label_key(name)
    db.execute("INSERT OR IGNORE INTO machines (key, name) VALUES (?, ?)", [key, name])
    return Series(*db.execute("SELECT * FROM machines WHERE key = ?", [key]).fetchone())


def position(db: Database, series: Series, time: float, after: bool = False) -> int:
    """Of the first record at or after this time, or else of the first one after it."""
    found = db.execute(
        f"SELECT number, times FROM blocks WHERE machine = ? AND last {'>' if after else '>='} ? "
        "ORDER BY last, number LIMIT 1",
        [series.id, time],
    ).fetchone()
    if found is None:
        return series.records
    number, times = found
    within = np.searchsorted(np.frombuffer(times, "<f8"), time, "right" if after else "left")
    return number * BLOCK + int(within)


def between(db: Database, series: Series, start: float, end: float) -> range:
    """The positions of the records from one time to another, both included."""
    return range(position(db, series, start), position(db, series, end, after=True))


def has_files(db: Database, series: Series) -> bool:
    query = "SELECT files IS NOT NULL FROM blocks WHERE machine = ? AND number = 0"
    return bool(db.execute(query, [series.id]).fetchone()[0])


def unit(db: Database) -> str:
    """The noun to count them by. A recording has many windows, and is one record of an alarm's."""
    found = db.execute("SELECT files IS NOT NULL FROM blocks LIMIT 1").fetchone()
    return "window" if found and found[0] else "record"


def whole_from(db: Database, series: Series, start: int) -> int:
    """This position, or that of its recording's first window."""
    if start >= series.records or not has_files(db, series):
        return start
    return position(db, series, read_times(db, series, range(start, start + 1))[0])


def longest_steps(db: Database, series: Series) -> list[float]:
    query = "SELECT length FROM pauses WHERE machine = ? ORDER BY length DESC LIMIT ?"
    return [length for (length,) in db.execute(query, [series.id, LONGEST_STEPS])]


def read(db: Database, series: Series, span: range) -> StoredRecords:
    if not span:
        return StoredRecords.joined([])
    first = span.start // BLOCK
    rows = db.execute(
        f"SELECT {_COLUMNS} FROM blocks WHERE machine = ? AND number BETWEEN ? AND ? "
        "ORDER BY number",
        [series.id, first, (span.stop - 1) // BLOCK],
    )
    whole = StoredRecords.joined([_unpacked(*row) for row in rows])
    return whole[span.start - first * BLOCK : span.stop - first * BLOCK]


def read_times(db: Database, series: Series, span: range) -> np.ndarray:
    first = span.start // BLOCK
    rows = db.execute(
        "SELECT times FROM blocks WHERE machine = ? AND number BETWEEN ? AND ? ORDER BY number",
        [series.id, first, (span.stop - 1) // BLOCK],
    )
    whole = np.frombuffer(b"".join(times for (times,) in rows), "<f8")
    return whole[span.start - first * BLOCK : span.stop - first * BLOCK]


def read_at(db: Database, series: Series, positions: np.ndarray) -> StoredRecords:
    """`positions` rise."""
    numbers, starts = np.unique(positions // BLOCK, return_index=True)
    query = f"SELECT {_COLUMNS} FROM blocks WHERE machine = ? AND number = ?"
    parts = [
        _unpacked(*db.execute(query, [series.id, number]).fetchone())[own % BLOCK]
        for number, own in zip(numbers.tolist(), np.split(positions, starts)[1:], strict=True)
    ]
    return StoredRecords.joined(parts)


def file_times(db: Database) -> dict[str, float]:
    """The time of each recording, by its name."""
    rows = db.execute("SELECT files, times FROM blocks WHERE files IS NOT NULL")
    return {
        name: time
        for files, times in rows
        for name, time in zip(json.loads(files), np.frombuffer(times, "<f8").tolist(), strict=True)
    }


def write(db: Database, series: Series, start: int, records: StoredRecords) -> Series:
    """Put these in place of all from the position `start` on."""
    first = start // BLOCK
    records = StoredRecords.joined([read(db, series, range(first * BLOCK, start)), records])
    db.execute("DELETE FROM blocks WHERE machine = ? AND number >= ?", [series.id, first])
    blocks = (records[at : at + BLOCK] for at in range(0, len(records), BLOCK))
    db.executemany(
        "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        ((series.id, number, *_packed(block)) for number, block in enumerate(blocks, first)),
    )
    count = first * BLOCK + len(records)
    _note_pauses(db, series, range(max(start - 1, 0), count))
    times = read_times(db, series, range(max(count - BLOCK, 0), count))
    series = replace(
        series,
        records=count,
        first=float(records.times[0]) if count and not first else series.first,
        last=float(times[-1]) if count else series.last,
        interval=usual_step(times),
        edition=series.edition if start == series.records else secrets.randbits(63),
    )
    db.execute(
        "UPDATE machines SET records = :records, first = :first, last = :last, "
        "interval = :interval, edition = :edition WHERE id = :id",
        vars(series),
    )
    return series


def _note_pauses(db: Database, series: Series, span: range) -> None:
    """The longest steps between these records, unless the machine has had longer ones."""
    db.execute("DELETE FROM pauses WHERE machine = ? AND position > ?", [series.id, span.start])
    known = [*longest_steps(db, series), *[0] * LONGEST_STEPS]
    steps = np.diff(read_times(db, series, span))
    for at in np.argsort(-steps, stable=True)[:LONGEST_STEPS].tolist():
        if steps[at] > known[LONGEST_STEPS - 1]:
            row = [series.id, span.start + at + 1, steps[at]]
            db.execute("INSERT INTO pauses VALUES (?, ?, ?)", row)


def summary(readings: np.ndarray) -> np.ndarray:
    """(4, columns): each column's lowest and highest reading, their sum and their count."""
    is_read = ~np.isnan(readings)
    lowest = np.fmin.reduce(readings)
    highest = np.fmax.reduce(readings)
    return np.array([lowest, highest, readings.sum(axis=0, where=is_read), is_read.sum(axis=0)])


def _packed(block: StoredRecords) -> tuple[object, ...]:
    return (
        block.times[0],
        block.times[-1],
        len(block),
        summary(block.readings).astype("<f8").tobytes(),
        block.times.astype("<f8").tobytes(),
        block.steps.astype("<u4").tobytes(),
        json.dumps(block.files.tolist()) if any(block.files) else None,
        block.readings.astype("<f8", copy=False).tobytes(),
    )


def _unpacked(times: bytes, steps: bytes, files: str | None, readings: bytes) -> StoredRecords:
    moments = np.frombuffer(times, "<f8")
    names = np.array(json.loads(files), object) if files else np.full(len(moments), "", object)
    values = np.frombuffer(readings, "<f8").reshape(len(moments), -1)
    return StoredRecords(moments, np.frombuffer(steps, "<u4"), names, values)
