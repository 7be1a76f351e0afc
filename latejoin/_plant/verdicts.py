"""Keeping a verdict on every record in step with the records and with the model."""

from collections.abc import Iterator, Mapping

import numpy as np

from latejoin._plant import records
from latejoin._plant.monitoring import VERDICT, Monitor
from latejoin._plant.records import BLOCK, Series
from latejoin._plant.store import Database

AT_ONCE = 2**18  # readings that are judged in one go, which takes a fraction of a second
MEMORIES_KEPT = 24  # of each machine, so that a late record has only the later ones judged again


def judge_changes(db: Database, monitor: Monitor, changed: Mapping[Series, int]) -> None:
    """`changed` has each series' first position that is new, or holds another record."""
    resumed = {}
    for series, start in changed.items():
        db.execute("DELETE FROM memories WHERE machine = ? AND position > ?", [series.id, start])
        query = "SELECT coalesce(max(position), 0) FROM memories WHERE machine = ?"
        (resumed[series],) = db.execute(query, [series.id]).fetchone()
    _judge(db, monitor, {one: range(resumed[one], start) for one, start in changed.items()})
    _judge(db, monitor, {one: range(start, one.records) for one, start in changed.items()})
    for series in changed:
        _cut(db, series)


def judge_afresh(db: Database, monitor: Monitor, starts: Mapping[Series, int]) -> None:
    """From no memory, since a memory belongs to one model."""
    for series, start in starts.items():
        db.execute("DELETE FROM memories WHERE machine = ?", [series.id])
        db.execute("INSERT INTO memories VALUES (?, ?, x'')", [series.id, start])
        db.execute("DELETE FROM outdated WHERE machine = ?", [series.id])
        if start:
            db.execute("INSERT INTO outdated VALUES (?)", [series.id])
    _judge(db, monitor, {one: range(start, one.records) for one, start in starts.items()})


def newest(db: Database, monitor: Monitor) -> dict[Series, int]:
    """Where the records begin that a new model judges at once."""
    every = records.all_series(db)
    each = max(AT_ONCE // len(monitor.layout.places) // max(len(every), 1), BLOCK // 2)
    return {one: records.whole_from(db, one, max(one.records - each, 0)) for one in every}


def outdated(db: Database) -> list[Series]:
    """Those whose older records have the verdicts of an earlier model, any with an alarm first."""
    marked = {machine for (machine,) in db.execute("SELECT machine FROM outdated")}
    alarmed = {machine for (machine,) in db.execute("SELECT machine FROM alarms WHERE open")}
    behind = (series for series in records.all_series(db) if series.id in marked)
    return sorted(behind, key=lambda series: series.id not in alarmed)


def read(db: Database, series: Series, span: range) -> np.ndarray:
    first = span.start // BLOCK
    rows = db.execute(
        "SELECT verdicts FROM verdicts WHERE machine = ? AND number BETWEEN ? AND ? "
        "ORDER BY number",
        [series.id, first, (span.stop - 1) // BLOCK],
    )
    whole = np.frombuffer(b"".join(own for (own,) in rows), VERDICT)
    return whole[span.start - first * BLOCK : span.stop - first * BLOCK]


def _judge(db: Database, monitor: Monitor, spans: Mapping[Series, range]) -> None:
    for batch in _batches(db, spans, 8 * AT_ONCE // len(monitor.layout.places)):
        pieces = {series: records.read(db, series, span) for series, span in batch.items()}
        memories = {series: _memory(db, series, span.start) for series, span in batch.items()}
        for series, (verdicts, memory) in monitor.judge(pieces, memories).items():
            _write(db, series, batch[series].start, verdicts)
            _remember(db, series, batch[series].stop, memory)


def _batches(
    db: Database, spans: Mapping[Series, range], most: int
) -> Iterator[dict[Series, range]]:
    """Of about so many records each. A long span is cut between two times."""
    batch: dict[Series, range] = {}
    size = 0
    for series, span in spans.items():
        while span:
            stop = span.stop
            if len(span) > most:
                (time,) = records.read_times(db, series, span[most : most + 1])
                stop = min(records.position(db, series, time, after=True), stop)
            batch[series] = range(span.start, stop)
            size += stop - span.start
            span = range(stop, span.stop)
            if size >= most:
                yield batch
                batch = {}
                size = 0
    if batch:
        yield batch


def _memory(db: Database, series: Series, position: int) -> bytes:
    query = "SELECT memory FROM memories WHERE machine = ? AND position = ?"
    found = db.execute(query, [series.id, position]).fetchone()
    return found[0] if found else b""


def _remember(db: Database, series: Series, position: int, memory: bytes) -> None:
    db.execute("REPLACE INTO memories VALUES (?, ?, ?)", [series.id, position, memory])
    db.execute(
        "DELETE FROM memories WHERE machine = ?1 AND position < (SELECT position FROM memories "
        "WHERE machine = ?1 ORDER BY position DESC LIMIT 1 OFFSET ?2)",
        [series.id, MEMORIES_KEPT - 1],
    )


def _write(db: Database, series: Series, start: int, verdicts: np.ndarray) -> None:
    """In place of all from the position `start` on."""
    first = start // BLOCK
    verdicts = np.concatenate([read(db, series, range(first * BLOCK, start)), verdicts])
    db.execute("DELETE FROM verdicts WHERE machine = ? AND number >= ?", [series.id, first])
    blocks = (verdicts[at : at + BLOCK] for at in range(0, len(verdicts), BLOCK))
    db.executemany(
        "INSERT INTO verdicts SELECT machine, number, last, ?, ? FROM blocks "
        "WHERE machine = ? AND number = ?",
        (
            (float(np.fmax.reduce(block["severity"])), block.tobytes(), series.id, number)
            for number, block in enumerate(blocks, first)
        ),
    )


def _cut(db: Database, series: Series) -> None:
    """Drop the verdicts of records that were taken out."""
    if len(read(db, series, range(series.records, series.records + 1))):
        _write(db, series, series.records, np.empty(0, VERDICT))
