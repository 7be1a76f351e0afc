"""How each machine is now, by its last records and by the wall clock."""

import math
from collections import Counter

from latejoin._monitoring.overview import NO_ALARM, unjudged_sentence
from latejoin._monitoring.states import FROZEN, SILENT, UNFAMILIAR, Criteria
from latejoin._plant import answers, records
from latejoin._plant.alarms import in_their_states, urgency
from latejoin._plant.clock import PlantClock
from latejoin._plant.records import Series
from latejoin._plant.results import Alarm, MachineStatus, Status
from latejoin._plant.setup import clock_of, setup_of
from latejoin._plant.store import Database
from latejoin_core.names import counted, quoted
from latejoin_core.storage.bundle import Bundle

ENDED_LISTED = 200  # the newest of the alarms that ended, among which some may wait for a person
_SHORTEST_WAIT = 2 * 3_600  # seconds: exports may come hourly, however dense their records are


def status_of(db: Database, bundle: Bundle, criteria: Criteria) -> Status:
    clock = clock_of(db)
    listed = in_their_states(db, ended=ENDED_LISTED)
    waiting = sorted((one for one in listed if one.open or one.state == "returned"), key=urgency)
    worst = {alarm.machine: alarm for alarm in reversed(waiting) if alarm.open}
    watches = {number: rest for number, *rest in db.execute("SELECT * FROM watches")}
    now = clock.now()
    machines = [
        _machine(series, worst.get(series.name), now, *watches[series.id])
        for series in records.all_series(db)
    ]
    machines.sort(key=_standing)
    return Status(
        sentences=_sentences(machines, clock),
        records=sum(machine.records for machine in machines),
        unit=records.unit(db),
        classes=bundle.classes,
        confirmed=[bundle.classes[place] for place in bundle.model.site.confirmed],
        healthy=criteria.model.healthy,
        sensors=bundle.features,
        answers=sum(bool(told.condition) for told in answers.standing(db)),
        machines=machines,
        alarms=waiting,
        clock=clock,
        warnings=[*bundle.doubts, *criteria.notes],
        synthetic=setup_of(db).synthetic,
    )


def _machine(
    series: Series,
    alarm: Alarm | None,
    now: float | None,
    quiet_state: str,
    severity: float | None,
    pause: float,
) -> MachineStatus:
    age = None if now is None else now - series.last
    allowed = max(pause, _SHORTEST_WAIT) if math.isfinite(pause) else _SHORTEST_WAIT
    return MachineStatus(
        name=series.name,
        state=alarm.condition if alarm else quiet_state,
        alarm=alarm,
        severity=severity,
        first=series.first,
        last=series.last,
        records=series.records,
        age=age,
        overdue=age is not None and age > allowed,
    )


def _standing(machine: MachineStatus) -> tuple[object, ...]:
    if machine.alarm:
        return 0, urgency(machine.alarm), machine.name
    is_unknown = machine.overdue or machine.state != NO_ALARM
    return 1, not is_unknown, -(machine.severity or 0), machine.name


def _sentences(machines: list[MachineStatus], clock: PlantClock) -> list[str]:
    if not machines:
        return ["The plant has no records yet."]
    alarms = [machine.alarm for machine in machines if machine.alarm]
    sounding = [alarm for alarm in alarms if alarm.sounding]
    overdue = [machine for machine in machines if machine.overdue]
    sentences = []
    if len(sounding) == 1:
        sentences.append(described(sounding[0], clock))
    elif sounding:
        sentences.append(f"{len(sounding):,} machines have an open alarm.")
    for state, count in Counter(alarm.state for alarm in alarms if not alarm.sounding).items():
        machines_with = "One machine has" if count == 1 else f"{count:,} machines have"
        sentences.append(f"{machines_with} an alarm that still holds, and is {state}.")
    unjudged = [machine for machine in machines if not machine.alarm and machine.state != NO_ALARM]
    for cause in dict.fromkeys(machine.state for machine in unjudged):
        names = [machine.name for machine in unjudged if machine.state == cause]
        sentences.append(unjudged_sentence(cause, names))
    if not sentences:
        sentences.append("No alarm was open at the last record." if overdue else "No alarm.")
    if len(overdue) == len(machines):
        newest = max(machine.last for machine in machines)
        sentences.append(f"No record has come since {clock.text(newest)}.")
    elif overdue:
        sentences.append(f"The records of {counted(len(overdue), 'machine')} are overdue.")
    return sentences


def described(alarm: Alarm, clock: PlantClock) -> str:
    states = {
        UNFAMILIAR: "has shown unfamiliar records",
        SILENT: "has been silent",
        FROZEN: "has had frozen readings",
    }
    state = states.get(alarm.condition, f"has shown {quoted(alarm.condition)}")
    return f"{alarm.machine or 'The machine'} {state} since {clock.text(alarm.start)}."
