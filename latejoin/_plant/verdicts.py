"""Keeping each machine's verdicts and alarms in step with its records and with the model."""

from collections.abc import Iterator, Mapping

import numpy as np

from latejoin._plant import records
from latejoin._plant.monitoring import UNFAMILIAR, VERDICT, Monitor
from latejoin._plant.records import BLOCK, Series
from latejoin._plant.setup import column_places, setup_of
from latejoin._plant.store import Database, fact, set_fact
from latejoin_core.storage.bundle import Bundle

AT_ONCE = 2**20  # readings that are judged in one go, which takes a fraction of a second


def monitor_of(db: Database, bundle: Bundle) -> Monitor:
    """It writes only if the bundle brings a class or a feature that the plant has not met."""
    known = fact(db, "conditions", [])
    conditions = list(dict.fromkeys([*known, UNFAMILIAR, *bundle.classes]))
    if conditions != known:
        set_fact(db, "conditions", conditions)
    return Monitor(bundle, setup_of(db), column_places(db, bundle.features), conditions)


def judge_changes(db: Database, monitor: Monitor, changed: Mapping[int, int]) -> None:
    """`changed` has, for each series, the first position that is new or holds another record."""
    starts = {}
    for series in records.all_series(db):
        if series.id in changed:
            is_appended = changed[series.id] == _judged_count(db, series)
            starts[series] = changed[series.id] if is_appended else 0
    for table in ("verdicts", "watches", "alarms"):
        db.execute(
            f"DELETE FROM {table} WHERE machine IN (SELECT id FROM machines WHERE records = 0)"
        )
    _judge(db, monitor, starts, resuming=True)


def judge_newest(db: Database, monitor: Monitor) -> None:
    """After a change of model. The older records keep their verdicts until `catch_up`."""
    every = records.all_series(db)
    each = max(AT_ONCE // len(monitor.features) // max(len(every), 1), BLOCK)
    starts = {series: max(series.records - each, 0) // BLOCK * BLOCK for series in every}
    _judge(db, monitor, starts, resuming=False)


def catch_up(db: Database, monitor: Monitor) -> None:
    """Judge all the records of one machine that has verdicts of an earlier model."""
    if found := db.execute("SELECT machine FROM watches WHERE outdated LIMIT 1").fetchone():
        series = next(each for each in records.all_series(db) if each.id == found[0])
        _judge(db, monitor, {series: 0}, resuming=False)


def is_outdated(db: Database) -> bool:
    return bool(db.execute("SELECT 1 FROM watches WHERE outdated LIMIT 1").fetchone())


def read(db: Database, series: Series, span: range) -> np.ndarray:
    first = span.start // BLOCK
    rows = db.execute(
        "SELECT verdicts FROM verdicts WHERE machine = ? AND number BETWEEN ? AND ? "
        "ORDER BY number",
        [series.id, first, (span.stop - 1) // BLOCK],
    )
    whole = np.frombuffer(b"".join(own for (own,) in rows), VERDICT)
    return whole[span.start - first * BLOCK : span.stop - first * BLOCK]


def _judged_count(db: Database, series: Series) -> int:
    last = db.execute(
        "SELECT number, length(verdicts) FROM verdicts WHERE machine = ? "
        "ORDER BY number DESC LIMIT 1",
        [series.id],
    ).fetchone()
    return last[0] * BLOCK + last[1] // VERDICT.itemsize if last else 0


def _judge(db: Database, monitor: Monitor, starts: Mapping[Series, int], resuming: bool) -> None:
    for group in _groups(starts, len(monitor.features)):
        batch = []
        for series in group:
            start = starts[series]
            own = records.read(db, series, range(start, series.records))
            batch.append((series, own, _memory(db, series) if resuming and start else b""))
        for series, (verdicts, memory) in zip(group, monitor.judge(batch), strict=True):
            start = starts[series]
            _write(db, series, start, verdicts)
            outdated = bool(start) and (not resuming or _was_outdated(db, series))
            judged = verdicts["severity"][~np.isnan(verdicts["severity"])]
            severity = float(judged[-1]) if len(judged) else None
            db.execute(
                "REPLACE INTO watches VALUES (?, ?, ?, ?)", [series.id, severity, outdated, memory]
            )
        _find_alarms(db, monitor, {series: starts[series] for series in group})


def _groups(starts: Mapping[Series, int], width: int) -> Iterator[list[Series]]:
    group: list[Series] = []
    readings = 0
    for series, start in starts.items():
        group.append(series)
        readings += (series.records - start) * width
        if readings > 2 * AT_ONCE:
            yield group
            group = []
            readings = 0
    if group:
        yield group


def _memory(db: Database, series: Series) -> bytes:
    return db.execute("SELECT memory FROM watches WHERE machine = ?", [series.id]).fetchone()[0]


def _was_outdated(db: Database, series: Series) -> bool:
    return db.execute("SELECT outdated FROM watches WHERE machine = ?", [series.id]).fetchone()[0]


def _write(db: Database, series: Series, start: int, verdicts: np.ndarray) -> None:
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


def _find_alarms(db: Database, monitor: Monitor, starts: Mapping[Series, int]) -> None:
    batch = []
    for series, start in starts.items():
        span = range(_quiet_before(db, series, start, monitor.look_back), series.records)
        own = records.read(db, series, span)
        since = own.times[0] if span.start else -np.inf
        db.execute("DELETE FROM alarms WHERE machine = ? AND end >= ?", [series.id, since])
        batch.append((series, own, read(db, series, span)))
    db.executemany(
        "INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", monitor.alarms(batch)
    )


def _quiet_before(db: Database, series: Series, start: int, margin: int) -> int:
    """A position that lies so far before `start`, and before any alarm that reaches past it."""
    while (start := start - margin) > 0:
        time = records.read_times(db, series, range(start, start + 1))[0]
        (earliest,) = db.execute(
            "SELECT min(start) FROM alarms WHERE machine = ? AND end >= ?", [series.id, time]
        ).fetchone()
        if earliest is None or (first := records.position(db, series, earliest)) >= start + margin:
            return start
        start = first
    return 0
