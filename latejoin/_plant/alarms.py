"""Alarms as people meet them, in the states of ISA-18.2.

The monitor finds alarms anew whenever the model changes. What a person did about one is therefore
kept by its machine and its time, and follows it through a change of its name or its edges.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from latejoin._plant import answers
from latejoin._plant.monitoring import FROZEN, SILENT
from latejoin._plant.results import Alarm, AlarmState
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
    machine = alarm_id.partition("-")[0]
    row = db.execute("SELECT name FROM machines WHERE id = ?", [machine]).fetchone()
    for alarm in every_alarm(db, row[0]) if row else ():
        if alarm.id == alarm_id:
            return alarm
    raise InputError(
        "That alarm is no longer there as it was, since the records were judged again. "
        "Look at the machine's alarms as they are now."
    )


def every_alarm(db: Database, machine: str | None = None) -> list[Alarm]:
    found = _found(db, machine)
    responses = defaultdict(list)
    for row in db.execute(
        "SELECT responses.* FROM responses JOIN steps ON id = step WHERE NOT undone ORDER BY step"
    ):
        response = _Response(*row)
        responses[response.machine].append(response)
    closings = defaultdict(list)
    for told in answers.standing(db, closings=True):
        closings[told.machine].append(told)
    machines = {*found, *closings} if machine is None else {machine}
    return [
        alarm
        for name in sorted(map(str, machines))
        for alarm in _in_their_states(found[name], responses[name], closings[name])
    ]


def urgency(alarm: Alarm) -> tuple[object, ...]:
    return (
        not alarm.open,
        URGENCY.index(alarm.state),
        -(alarm.severity or 0) * alarm.open,
        -alarm.end,
    )


def _found(db: Database, machine: str | None) -> dict[str, list[Alarm]]:
    rows = db.execute(
        "SELECT name, alarms.* FROM machines JOIN alarms ON id = machine "
        "WHERE ?1 IS NULL OR name = ?1",
        [machine],
    )
    found = defaultdict(list)
    for name, number, condition, start, end, raised, records, is_open, *rest in rows:
        confirmed, severity, rising, features = rest
        mark = hashlib.sha256(repr((condition, start)).encode()).hexdigest()[:12]
        alarm = Alarm(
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
        found[name].append(alarm)
    return found


def _in_their_states(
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
