"""Alarms as people meet them, in the states of ISA-18.2.

The monitor finds alarms anew whenever the model changes. What a person did about one is therefore
kept by its machine and its time, and follows it through a change of its name or its edges.
"""

import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from latejoin._monitoring.alarms import duration
from latejoin._monitoring.states import FROZEN, SILENT
from latejoin._plant import answers
from latejoin._plant.results import Alarm, AlarmState
from latejoin._plant.setup import clock_of
from latejoin._plant.steps import local_time
from latejoin._plant.store import Database
from latejoin_core.errors import InputError

OF_SENSORS = (SILENT, FROZEN)  # they say nothing of the machine's condition
URGENCY: tuple[AlarmState, ...] = (
    "unacknowledged",
    "acknowledged",
    "shelved",
    "returned",
    "closed",
    "ended",
)


@dataclass(frozen=True)
class _Response:
    step: int
    machine: str
    condition: str
    start: float
    end: float
    note: str
    until: float | None  # None for an acknowledgement


def respond(db: Database, step: int, alarm: Alarm, note: str, until: float | None = None) -> None:
    db.execute(
        "INSERT INTO responses VALUES (?, ?, ?, ?, ?, ?, ?)",
        [step, alarm.machine, alarm.condition, alarm.start, alarm.end, note, until],
    )


def find(db: Database, alarm_id: str) -> Alarm:
    number = alarm_id.partition("-")[0]
    row = db.execute("SELECT name FROM machines WHERE id = ?", [number]).fetchone()
    for alarm in in_their_states(db, row[0]) if row else ():
        if alarm.id == alarm_id:
            return alarm
    raise InputError(
        "That alarm is no longer there as it was, since the records were judged again. "
        "Look at the machine's alarms as they are now."
    )


def in_their_states(
    db: Database,
    machine: str | None = None,
    start: float = -math.inf,
    end: float = math.inf,
    ended: int = -1,
) -> list[Alarm]:
    """Those that reach into this span, with at most so many of the newest that have `ended`."""
    found = defaultdict(list)
    for alarm in (*_found(db, machine, start, end, ended), *_silences(db)):
        found[alarm.machine].append(alarm)
    responses = defaultdict(list)
    for row in db.execute(
        "SELECT responses.* FROM responses JOIN steps ON id = step WHERE NOT undone ORDER BY step"
    ):
        response = _Response(*row)
        responses[response.machine].append(response)
    closings = defaultdict(list)
    for told in answers.standing(db, closings=True):
        closings[told.machine or ""].append(told)
    return [
        alarm
        for name in (sorted({*found, *closings}) if machine is None else [machine])
        for alarm in _of_one_machine(found[name], responses[name], closings[name])
        if alarm.start <= end and (alarm.end >= start or alarm.open)
    ]


def urgency(alarm: Alarm) -> tuple[object, ...]:
    return (
        not alarm.open,
        URGENCY.index(alarm.state),
        -(alarm.severity or 0) * alarm.open,
        -alarm.end,
    )


def _found(db: Database, machine: str | None, start: float, end: float, ended: int) -> list[Alarm]:
    chosen = (
        "SELECT name, alarms.* FROM alarms JOIN machines ON id = machine "
        "WHERE (?1 IS NULL OR name = ?1) AND start <= ?2"
    )
    holding = db.execute(f"{chosen} AND open", [machine, end])
    others = db.execute(
        f"{chosen} AND NOT open AND end >= ?3 ORDER BY end DESC, name LIMIT ?4",
        [machine, end, start, ended],
    )
    return [_alarm(*row) for row in (*holding, *others)]


def _alarm(
    name: str,
    number: int,
    condition: str,
    start: float,
    end: float,
    raised: float,
    records: int,
    is_open: int,
    confirmed: int,
    severity: float | None,
    rising: int,
    features: str,
) -> Alarm:
    mark = hashlib.sha256(repr((condition, start)).encode()).hexdigest()[:12]
    return Alarm(
        f"{number}-{mark}",
        name,
        condition,
        start,
        end,
        raised,
        records,
        bool(is_open),
        bool(confirmed),
        severity,
        bool(rising),
        features,
        "unacknowledged" if is_open else "returned",
    )


def _silences(db: Database) -> Iterator[Alarm]:
    """Of the machines that have stopped reporting while others go on."""
    query = "SELECT name, id, last, pause FROM machines JOIN watches ON id = machine"
    rows = db.execute(query).fetchall() if clock_of(db).has_dates else []
    newest = max((last for _, _, last, _ in rows), default=0)
    longest = max((pause for *_, pause in rows if math.isfinite(pause)), default=math.inf)
    for name, number, last, pause in rows:
        if newest - last > min(pause, longest):
            reason = f"no record for {duration(newest - last)}, while other machines went on"
            yield _alarm(
                name, number, SILENT, last, last, last, 1, True, False, None, False, reason
            )


def _of_one_machine(
    found: list[Alarm], responses: Sequence[_Response], closings: Sequence[answers.Told]
) -> list[Alarm]:
    """Of one machine. An alarm that goes on after it was closed asks for attention again."""
    alarms = list(found)
    closed = []
    closed_at: dict[int, int] = {}
    for told in closings:
        assert told.alarm is not None
        place = _successor(told.alarm, found)
        is_same = place is not None and found[place].end <= told.end
        as_closed = replace(
            told.alarm,
            id=f"{told.alarm.id}-{told.id}",
            open=place is not None and is_same and found[place].open,
            state="closed",
            note=told.note or told.alarm.note,
            finding=told.condition,
        )
        if place is not None and as_closed.open:
            now = found[place]
            as_closed = replace(as_closed, condition=now.condition, confirmed=now.confirmed)
        closed.append(as_closed)
        if place is not None:
            closed_at[place] = told.step
        if place is not None and is_same:
            alarms[place] = replace(found[place], state="closed")
    for response in responses:
        place = _successor(response, found)
        if place is not None and response.step > closed_at.get(place, 0):
            alarms[place] = _after(alarms[place], response)
    return [*(alarm for alarm in alarms if alarm.state != "closed"), *closed]


def _successor(then: Alarm | _Response, found: Sequence[Alarm]) -> int | None:
    """The alarm that it is today: one that overlaps it, by name or else by the nearest start."""
    overlapping = [
        (now.condition != then.condition, abs(now.start - then.start), place)
        for place, now in enumerate(found)
        if now.start <= then.end and now.end >= then.start
        if now.condition == then.condition or not {now.condition, then.condition} & {*OF_SENSORS}
    ]
    return min(overlapping)[2] if overlapping else None


def _after(alarm: Alarm, response: _Response) -> Alarm:
    """One that comes off the shelf is announced again."""
    if alarm.state == "closed":
        return alarm
    alarm = replace(alarm, note=response.note or alarm.note, shelved_until=None)
    if not alarm.open:
        return replace(alarm, state="ended")
    if response.until is None:
        return replace(alarm, state="acknowledged")
    if response.until <= time.time():
        return replace(alarm, state="unacknowledged")
    return replace(alarm, state="shelved", shelved_until=local_time(response.until))
