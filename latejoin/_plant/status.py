"""How each machine is now, by its last records and by the wall clock."""

from collections import Counter

from latejoin._plant import answers, records
from latejoin._plant.alarms import every_alarm, urgency
from latejoin._plant.clock import PlantClock
from latejoin._plant.monitoring import FROZEN, SILENT, UNFAMILIAR
from latejoin._plant.records import Series
from latejoin._plant.results import Alarm, MachineStatus, Status
from latejoin._plant.setup import clock_of, setup_of
from latejoin._plant.store import Database
from latejoin_core.names import counted, quoted
from latejoin_core.parsing.times import GAP
from latejoin_core.storage.bundle import Bundle

NO_ALARM = "no alarm"
TOO_FEW = "too few records"
_SHORTEST_WAIT = 2 * 3_600  # seconds: exports may come hourly, however dense their records are


def status_of(db: Database, bundle: Bundle) -> Status:
    clock = clock_of(db)
    waiting = [each for each in every_alarm(db) if each.open or each.state == "returned"]
    waiting.sort(key=urgency)
    worst = {alarm.machine: alarm for alarm in reversed(waiting) if alarm.open}
    severities = dict(db.execute("SELECT machine, severity FROM watches"))
    fewest = setup_of(db).alarm[0]
    machines = [
        _machine(series, worst.get(series.name), severities.get(series.id), clock, fewest)
        for series in records.all_series(db)
    ]
    machines.sort(key=_standing)
    model = bundle.model
    return Status(
        finding=_finding(machines, clock),
        records=sum(machine.records for machine in machines),
        classes=bundle.classes,
        confirmed=[bundle.classes[place] for place in model.site.confirmed],
        healthy=bundle.healthy,
        sensors=bundle.features,
        answers=sum(bool(told.condition) for told in answers.standing(db)),
        machines=machines,
        alarms=waiting,
        clock=clock,
        warnings=bundle.doubts,
    )


def _machine(
    series: Series, alarm: Alarm | None, severity: float | None, clock: PlantClock, fewest: int
) -> MachineStatus:
    now = clock.now()
    age = None if now is None else now - series.last
    overdue = age is not None and age > max(GAP * series.interval, _SHORTEST_WAIT)
    quiet = NO_ALARM if series.records >= fewest else TOO_FEW
    state = alarm.condition if alarm else quiet
    return MachineStatus(
        series.name, state, alarm, severity, series.first, series.last, series.records, age, overdue
    )


def _standing(machine: MachineStatus) -> tuple[object, ...]:
    if machine.alarm:
        return 0, urgency(machine.alarm), machine.name
    is_unknown = machine.overdue or machine.state != NO_ALARM
    return 1, not is_unknown, -(machine.severity or 0), machine.name


def _finding(machines: list[MachineStatus], clock: PlantClock) -> str:
    if not machines:
        return "The plant has no records yet."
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
    if not sentences and all(machine.state == TOO_FEW for machine in machines):
        sentences.append("There are too few records to judge.")
    elif not sentences:
        sentences.append("No alarm was open at the last record." if overdue else "No alarm.")
    if len(overdue) == len(machines):
        newest = max(machine.last for machine in machines)
        sentences.append(f"No record has come since {clock.text(newest)}.")
    elif overdue:
        sentences.append(f"The records of {counted(len(overdue), 'machine')} are overdue.")
    return " ".join(sentences)


def described(alarm: Alarm, clock: PlantClock) -> str:
    states = {
        UNFAMILIAR: "has shown unfamiliar records",
        SILENT: "has been silent",
        FROZEN: "has had frozen readings",
    }
    state = states.get(alarm.condition, f"has shown {quoted(alarm.condition)}")
    return f"{alarm.machine or 'The machine'} {state} since {clock.text(alarm.start)}."
