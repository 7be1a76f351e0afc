"""Keeping each machine's alarms and its state in step with its verdicts."""

from collections.abc import Mapping

import numpy as np

from latejoin._monitoring.alarms import Raised, longest_pause
from latejoin._monitoring.overview import quiet_state
from latejoin._monitoring.states import EMPTY, HEALTHY, STOPPED
from latejoin._plant import records, verdicts
from latejoin._plant.monitoring import FURTHER_WINDOW, Monitor
from latejoin._plant.records import Series
from latejoin._plant.store import Database

LOOKED_BACK = 200_000  # verdicts of all machines together, before those that changed
LEAST_LOOKED_BACK = 200  # times the rule's memory, for each machine
_AT_ONCE = 1_000_000  # verdicts

Tail = tuple[np.ndarray, np.ndarray]  # positions, and their verdicts


def follow_records(db: Database, monitor: Monitor, changed: Mapping[int, int]) -> None:
    """`changed` has, by series, the first position that is new or holds another record."""
    for table in ("verdicts", "memories", "outdated", "watches", "alarms"):
        emptied = "SELECT id FROM machines WHERE records = 0"
        db.execute(f"DELETE FROM {table} WHERE machine IN ({emptied})")
    starts = {
        series: records.whole_from(db, series, changed[series.id])
        for series in records.all_series(db)
        if series.id in changed
    }
    verdicts.judge_changes(db, monitor, starts)
    _find_alarms(db, monitor, starts)


def follow_model(db: Database, monitor: Monitor) -> None:
    """The older records keep their verdicts until `catch_up`."""
    starts = verdicts.newest(db, monitor)
    verdicts.judge_afresh(db, monitor, starts)
    _find_alarms(db, monitor, starts)


def catch_up(db: Database, monitor: Monitor) -> None:
    """Judge all the records of one machine, or of a few with few, by the model in force."""
    outdated = verdicts.outdated(db)
    readings = np.cumsum([series.records for series in outdated]) * len(monitor.layout.places)
    count = max(int(np.sum(readings <= 4 * verdicts.AT_ONCE)), 1)
    starts = dict.fromkeys(outdated[:count], 0)
    verdicts.judge_afresh(db, monitor, starts)
    _find_alarms(db, monitor, starts)


def _find_alarms(db: Database, monitor: Monitor, starts: Mapping[Series, int]) -> None:
    most = max(LOOKED_BACK // max(len(starts), 1), LEAST_LOOKED_BACK * monitor.rule.memory)
    tails: dict[Series, Tail] = {}
    size = 0
    for count, (series, start) in enumerate(starts.items(), 1):
        tails[series] = _tail(db, series, start, monitor.rule.memory, most)
        size += len(tails[series][0])
        if size >= _AT_ONCE or count == len(starts):
            _replace_alarms(db, monitor, tails)
            for one, (_, own) in tails.items():
                _watch(db, monitor, one, own)
            tails = {}
            size = 0


def _tail(db: Database, series: Series, start: int, memory: int, most: int) -> Tail:
    """From the last quiet spell before `start`, which no alarm outlasts, or else `most` back."""
    back = 4 * memory
    while True:
        first = max(start - back, 0)
        stored = verdicts.read(db, series, range(first, series.records))
        entries = np.flatnonzero(stored["state"] != FURTHER_WINDOW)
        own = stored[entries]
        earlier = np.searchsorted(entries, start - first)
        quiet = np.cumsum(np.append(0, _is_quiet(own)[:earlier]))
        spells = np.flatnonzero(quiet[memory:] - quiet[:-memory] == memory)
        counted = np.flatnonzero(own["state"][:earlier] >= HEALTHY)
        if len(spells) or len(counted) >= most or not first:
            furthest = counted[-most] if len(counted) >= most else 0
            begin = spells[-1] if len(spells) else furthest
            return first + entries[begin:], own[begin:]
        back *= 8


def _is_quiet(own: np.ndarray) -> np.ndarray:
    """Healthy, and in no run of equal readings that was later found to be frozen."""
    is_quiet = own["state"] == HEALTHY
    if (own["frozen"] >= 0).any():
        read = np.flatnonzero(~np.isin(own["state"], (EMPTY, STOPPED)))
        places = np.arange(len(read))
        run_starts = places + 1 - own["frozen_for"][read] * (own["frozen"][read] >= 0)
        is_quiet[read] &= np.minimum.accumulate(run_starts[::-1])[::-1] > places
    return is_quiet


def _replace_alarms(db: Database, monitor: Monitor, tails: Mapping[Series, Tail]) -> None:
    """An alarm that began before its machine's tail is carried on by the first of its name."""
    carried = {}
    for series, (positions, _) in tails.items():
        since = _time_at(db, series, positions[0]) if positions[0] else -np.inf
        db.execute("DELETE FROM alarms WHERE machine = ? AND start >= ?", [series.id, since])
        db.execute("UPDATE alarms SET open = 0 WHERE machine = ? AND open", [series.id])
        query = "SELECT condition, rowid FROM alarms WHERE machine = ? AND end >= ?"
        carried[series] = dict(db.execute(query, [series.id, since]))
    for series, positions, alarm in monitor.alarms(db, tails):
        start, raised, end = (_time_at(db, series, at) for at in positions.tolist())
        if earlier := carried[series].pop(alarm.condition, None):
            query = "SELECT start, raised, severity FROM alarms WHERE rowid = ?"
            start, raised, severity = db.execute(query, [earlier]).fetchone()
            db.execute("DELETE FROM alarms WHERE rowid = ?", [earlier])
            count = _count(db, series, start, int(positions[0])) + alarm.end - alarm.start + 1
            severity = float(np.fmax(alarm.severity, np.nan if severity is None else severity))
        else:
            count = alarm.end - alarm.start + 1
            severity = alarm.severity
        _insert(db, series, alarm, [start, end, raised, int(count), severity])


def _count(db: Database, series: Series, time: float, stop: int) -> int:
    """The records from a time to a position. Recordings count once, by their times."""
    span = range(records.position(db, series, time), stop)
    if not records.has_files(db, series):
        return len(span)
    return len(np.unique(records.read_times(db, series, span)))


def _insert(db: Database, series: Series, alarm: Raised, extent: list[float]) -> None:
    flags = [bool(alarm.open), bool(alarm.confirmed), bool(alarm.rising)]
    db.execute(
        "INSERT INTO alarms (machine, condition, features, open, confirmed, rising, start, end, "
        "raised, records, severity) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [series.id, alarm.condition, alarm.features, *flags, *extent],
    )


def _time_at(db: Database, series: Series, position: int) -> float:
    return float(records.read_times(db, series, range(position, position + 1))[0])


def _watch(db: Database, monitor: Monitor, series: Series, tail: np.ndarray) -> None:
    latest = tail["severity"][-monitor.rule.n :]
    latest = latest[~np.isnan(latest)]
    severity = float(np.median(latest)) if len(latest) else None
    steps = [*records.longest_steps(db, series), *[series.interval] * (records.LONGEST_STEPS + 1)]
    pause = longest_pause(np.array(steps))
    state = quiet_state(tail["state"], monitor.rule)
    db.execute("REPLACE INTO watches VALUES (?, ?, ?, ?)", [series.id, state, severity, pause])
