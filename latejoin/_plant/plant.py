"""A plant: all that the commands and the page do to its folder.

Onboarding is imported only where a step refits the model, so that `add` and `status` start quickly.
"""

import secrets
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from latejoin._monitoring.episodes import Rule
from latejoin._plant import (
    alarms,
    answers,
    exports,
    inbox,
    intake,
    naming,
    records,
    steps,
    traces,
    verdicts,
    watching,
)
from latejoin._plant.answers import Told
from latejoin._plant.clock import PlantClock
from latejoin._plant.models import Models
from latejoin._plant.monitoring import Monitor
from latejoin._plant.results import (
    Alarm,
    Answer,
    Curve,
    Delivery,
    HistoryStep,
    Review,
    Status,
    StepKind,
    Trace,
)
from latejoin._plant.setup import Setup, clock_of, keep, setup_of
from latejoin._plant.status import status_of
from latejoin._plant.store import Database, Store, StoreError
from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.files import PathLike, check_outputs, explained
from latejoin_core.names import counted, label_key, listing, quoted
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables import TableSource

if TYPE_CHECKING:
    from latejoin._plant.fitting import Fitter

LONGEST_SHELF = 366 * 24  # hours


class Plant:
    """Threads may share one. Each method is one transaction, and is on disk when it returns."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self._store = Store(self.folder)
        self._models = Models()
        self._guesses: dict[str, str] = {}  # of the questions that were last put
        with self._store.reading():
            pass

    @classmethod
    def create(
        cls,
        folder: PathLike,
        bundle: Bundle | PathLike,
        time: str | None = None,
        by: str | None = None,
        running: str | None = None,
        healthy: str | None = None,
        alarm: tuple[int, int] | str = (3, 5),
        without: Sequence[str] = (),
        choices: Mapping[str, str] = {},
        synthetic: bool = False,
    ) -> "Plant":
        """`choices` are further flags by which all its tables are to be read."""
        from onboarding.sensors import without_sensors

        rule = Rule.of(alarm)
        fleet = without_sensors(as_bundle(bundle), without)
        preparation = fleet.model.preparation.running_when(running)
        setup = Setup(
            identity=secrets.token_hex(16),
            choices={name: one for name, one in {**choices, "time": time}.items() if one},
            by=by or preparation.by,
            running=preparation.running,
            healthy=healthy and naming.checked_healthy(healthy, fleet),
            alarm=(rule.k, rule.n),
            without=(*fleet.history.without,),
            synthetic=synthetic,
        )
        path = Path(folder)
        with explained(path):
            path.mkdir(parents=True, exist_ok=True)
        with Store(path).creating() as db:
            step = steps.begin(db, "init")
            keep(db, setup)
            models = Models()
            models.keep_fleet(db, step, fleet)
            models.put_in_force(db, fleet)
            Monitor.of(db, models.criteria(db))
            steps.finish(db, step, f"Began with {counted(len(fleet.classes), 'class')}.")
        return cls(path)

    def status(self) -> Status:
        with self._store.reading() as db:
            return status_of(db, self._models.current(db), self._models.criteria(db))

    def clock(self) -> PlantClock:
        with self._store.reading() as db:
            return clock_of(db)

    def healthy(self) -> str:
        """The finding that says that nothing was wrong."""
        return self.choices()[0]

    def choices(self) -> list[str]:
        with self._store.reading() as db:
            return naming.choices(self._models.current(db), setup_of(db))

    def curves(
        self,
        start: float | None = None,
        end: float | None = None,
        points: int = 60,
        machines: Collection[str] | None = None,
    ) -> dict[str, Curve]:
        with self._store.reading() as db:
            return {
                series.name: traces.curve(db, series, *_span(start, end), points)
                for series in records.all_series(db)
                if machines is None or series.name in machines
            }

    def trace(
        self, machine: str, start: float | None = None, end: float | None = None, points: int = 400
    ) -> Trace:
        with self._store.reading() as db:
            series = records.existing_series(db, machine)
            span = records.between(db, series, *_span(start, end))
            return traces.trace(db, self._monitor(db), series, span, points)

    def around(self, question_id: str, records: int = 60) -> Trace:
        from latejoin._plant.questions import record_of
        from latejoin._plant.sampling import positions_of

        with self._store.reading() as db:
            series, told = record_of(db, question_id)
            at = positions_of(db, series, told).start
            span = range(max(at - records // 2, 0), min(at + records // 2 + 1, series.records))
            return traces.trace(db, self._monitor(db), series, span, len(span))

    def alarms(
        self,
        machine: str | None = None,
        start: float | None = None,
        end: float | None = None,
        limit: int = 200,
    ) -> list[Alarm]:
        with self._store.reading() as db:
            within = alarms.in_their_states(db, machine, *_span(start, end), ended=limit)
        return sorted(within, key=lambda alarm: (not alarm.open, -alarm.end))[:limit]

    def alarm(self, alarm_id: str) -> Alarm:
        with self._store.reading() as db:
            return alarms.find(db, alarm_id)

    def review(self) -> Review:
        from latejoin._plant.questions import questions_of, review_of

        with self._store.reading() as db:
            asked = self._fitter.asking(db, self._models.fleet(db))
            if asked:
                self._guesses = {each.id: each.guess for each, _ in questions_of(db, asked)}
            return review_of(db, asked, naming.choices(self._models.current(db), setup_of(db)))

    def answers(
        self, machine: str | None = None, step: int | None = None, limit: int = 200
    ) -> list[Answer]:
        with self._store.reading() as db:
            standing = answers.standing(db)
        return [
            told.shown()
            for told in reversed(standing)
            if machine is None or told.machine in (None, machine)
            if step in (None, told.step)
        ][:limit]

    def history(
        self, limit: int = 200, adds: bool = True, before: int | None = None
    ) -> list[HistoryStep]:
        with self._store.reading() as db:
            return steps.history(db, limit, adds, before)

    def step(self, number: int) -> HistoryStep:
        with self._store.reading() as db:
            return steps.numbered(db, number)

    def stretch(self, start: str, end: str) -> tuple[float, float]:
        from latejoin._plant.logs import typed_stretch

        with self._store.reading() as db:
            return typed_stretch(db, start, end)

    def deliveries(self, limit: int = 50) -> list[Delivery]:
        with self._store.reading() as db:
            return inbox.deliveries(db, limit)

    def add(self, tables: Sequence[TableSource]) -> HistoryStep:
        with self._step("add") as (db, step):
            return self._added(db, step, tables)

    def take_in(self, folder: PathLike) -> list[Delivery]:
        """A file that cannot be used is noted, and tried again once it has changed."""
        with self._store.reading() as db:
            waiting = inbox.waiting(db, Path(folder))
        delivered = []
        for path, signature in waiting:
            try:
                with self._step("add") as (db, step):
                    self._added(db, step, [path])
                    delivered.append(inbox.note(db, path, signature, ""))
            except StoreError:
                raise
            except InputError as error:
                with self._store.writing() as db:
                    delivered.append(inbox.note(db, path, signature, str(error)))
        return delivered

    def catch_up(self) -> bool:
        """Judge some of the older records by the model in force. True if more of them are left."""
        with self._store.reading() as db:
            if not verdicts.outdated(db):
                return False
        with self._store.writing() as db:
            watching.catch_up(db, self._monitor(db))
            return bool(verdicts.outdated(db))

    def acknowledge(self, alarm_id: str, note: str = "") -> HistoryStep:
        with self._store.writing() as db:
            return _acknowledged(db, _not_closed(db, alarm_id), note)

    def acknowledge_ended(self, alarm_ids: Collection[str]) -> None:
        """Those of them that still wait for it, each in a step of its own."""
        with self._store.writing() as db:
            for alarm in alarms.in_their_states(db):
                if alarm.id in alarm_ids and alarm.state == "returned":
                    _acknowledged(db, alarm, "")

    def shelve(self, alarm_id: str, hours: float, note: str = "") -> HistoryStep:
        if not 0 <= hours <= LONGEST_SHELF:
            raise InputError("An alarm can be shelved for up to a year. Give the time in hours.")
        with self._step("shelve") as (db, step):
            alarm = _not_closed(db, alarm_id)
            alarms.respond(db, step, alarm, naming.typed_note(note), time.time() + 3600 * hours)
            summary = f"Shelved {_named(db, alarm)} for {hours:g} h."
            if not hours:
                summary = f"Took {_named(db, alarm)} off the shelf."
            return steps.finish(db, step, _noted(summary, note))

    def close(self, alarm_id: str, finding: str, note: str = "") -> HistoryStep:
        with self._step("close") as (db, step):
            alarm = _not_closed(db, alarm_id)
            said = Told(alarm.machine, alarm.start, alarm.end, finding, alarm.condition)
            if alarm.condition in alarms.OF_SENSORS:
                said = replace(said, condition="")
                note = note or finding
            (told,) = self._kept(
                db, step, [replace(said, note=naming.typed_note(note), alarm=alarm)]
            )
            outcome = f"as {quoted(told.condition)}" if told.condition else "with no label"
            summary = _noted(f"Closed {_named(db, alarm)} {outcome}.", note)
            return self._refitted(db, step, summary)

    def mark(
        self, machine: str, start: float, end: float, condition: str, note: str = ""
    ) -> HistoryStep:
        from latejoin._plant.teaching import with_guess

        if not condition.strip():
            raise InputError("Say what the stretch was: choose a class, or type a new name.")
        with self._step("mark") as (db, step):
            series = records.existing_series(db, machine)
            said = Told(series.name, start, min(end, series.last), condition)
            said, count = with_guess(
                db, replace(said, note=naming.typed_note(note)), self._healthy(db)
            )
            if not (count and start <= end):
                raise InputError("No record lies in that stretch. Check its start and its end.")
            (told,) = self._kept(db, step, [said])
            marked = f"Marked {_counted(db, count)}{_of(machine)} as {quoted(told.condition)}."
            return self._refitted(db, step, _noted(marked, note))

    def label(self, log: TableSource) -> HistoryStep:
        from latejoin._plant.logs import read_log
        from latejoin._plant.sampling import labelled_stretches
        from latejoin._plant.teaching import faults_that_stay, unseen, with_guess

        with self._step("label") as (db, step):
            healthy = self._healthy(db)
            rows, warnings = read_log(db, log, healthy)
            fresh = unseen(db, rows)
            guessed = [with_guess(db, told, healthy) for told in fresh]
            stretches = labelled_stretches(db, fresh, healthy).values()
            count = sum(len(span) for own in stretches for span, _ in own)
            if fresh and not count and len(fresh) == len(rows):
                raise InputError(" ".join([*warnings, _nothing_labelled(db)]))
            if empty := sum(not count for _, count in guessed):
                warnings.append(f"No record lies in {counted(empty, 'row')} of the log so far.")
            told = self._kept(db, step, [told for told, _ in guessed])
            warnings += faults_that_stay(db, rows, fresh, healthy)
            conditions = listing(dict.fromkeys(each.condition for each in told))
            summary = f"Labelled {_counted(db, count)} as {conditions}."
            if not fresh:
                summary = "The plant already had every row of the log."
            return self._refitted(db, step, summary, warnings)

    def answer(self, question_id: str, condition: str) -> HistoryStep:
        from latejoin._plant.fitting import horizon_now
        from latejoin._plant.questions import record_of
        from latejoin._plant.teaching import with_guess

        with self._step("answer" if condition.strip() else "skip") as (db, step):
            _, said = record_of(db, question_id)
            for earlier in answers.standing(db):
                if (earlier.machine, earlier.start, earlier.tie) == (
                    said.machine,
                    said.start,
                    said.tie,
                ):
                    raise InputError("That question has an answer. Correct it in the history.")
            guess = (
                self._guesses.get(question_id) or with_guess(db, said, self._healthy(db))[0].guess
            )
            said = replace(said, condition=condition, guess=guess, horizon=horizon_now(db))
            (told,) = self._kept(db, step, [said])
            record = f"{clock_of(db).text(told.start)}{_of(told.machine)}"
            if not told.condition:
                return steps.finish(db, step, f"Could not tell what {record} was.")
            return self._refitted(db, step, f"Answered that {record} was {quoted(told.condition)}.")

    def correct(self, answer_id: int, condition: str) -> HistoryStep:
        from latejoin._plant.teaching import named

        with self._step("correct") as (db, step):
            old = next((each for each in answers.standing(db) if each.id == answer_id), None)
            if old is None:
                raise InputError("That answer no longer stands, since it was undone or replaced.")
            if old.alarm and old.alarm.condition in alarms.OF_SENSORS:
                raise InputError("That alarm was of the sensors, so its finding is no label.")
            answers.correct(db, step, answer_id, "", False)
            without_it = self._fitter.model(db, self._models.fleet(db), self._models.current(db))
            (new,) = named(db, without_it, [replace(old, condition=condition)])
            answers.correct(db, step, answer_id, new.condition, new.is_new)
            which = f"the answer for {clock_of(db).text(old.start)}{_of(old.machine)}"
            summary = f"Corrected {which} to {quoted(new.condition)}."
            return self._refitted(db, step, summary if new.condition else f"Withdrew {which}.")

    def update(self, bundle: Bundle | PathLike) -> HistoryStep:
        from latejoin._plant.fleets import adopted
        from onboarding.merging.kinship import Parent

        name = "the bundle" if isinstance(bundle, Bundle) else Path(bundle).name
        given = Parent(as_bundle(bundle), name)
        with self._step("update") as (db, step):
            so_far = self._models.fleet(db), self._models.current(db)
            fleet, warnings = adopted(db, setup_of(db), given, *so_far)
            self._models.keep_fleet(db, step, fleet)
            return self._refitted(db, step, f"Took the fleet's bundle {quoted(name)}.", warnings)

    def undo(self, step: int | None = None) -> HistoryStep:
        with self._store.writing() as db:
            undone = steps.to_undo(db, step)
            own = steps.begin(db, "undo")
            db.execute("UPDATE steps SET undone = 1 WHERE id = ?", [undone.id])
            summary = f'Undid step {undone.id}: "{undone.summary}"'
            warnings = []
            if undone.kind == "add":
                watching.follow_records(db, self._monitor(db), intake.take_out(db, undone.id))
                later = "SELECT 1 FROM steps WHERE kind = 'add' AND NOT undone AND id > ?"
                if db.execute(later, [undone.id]).fetchone():
                    warnings.append(
                        "If a later table repeated some of those records, they went too: "
                        "add that table again."
                    )
            return self._refitted(db, own, summary, warnings)

    def bundle(self, out: PathLike) -> None:
        """Write the model, which is site-private."""
        check_outputs([out], self._store.files)
        self._marked().save(out)

    def share(self, out: PathLike) -> list[str]:
        """Write what is fit to pass on, and give any warnings."""
        from onboarding.merging.sharing import shared

        check_outputs([out], self._store.files)
        passed_on, warnings = shared(self._marked())
        passed_on.save(out)
        return warnings

    def _marked(self) -> Bundle:
        from latejoin._plant.fleets import marked

        with self._store.reading() as db:
            (revision,) = db.execute("SELECT max(id) FROM steps").fetchone()
            return marked(self._models.current(db), self._models.fleet(db), setup_of(db), revision)

    @contextmanager
    def _step(self, kind: StepKind) -> Iterator[tuple[Database, int]]:
        with self._store.writing() as db:
            yield db, steps.begin(db, kind)

    @cached_property
    def _fitter(self) -> "Fitter":
        from latejoin._plant.fitting import Fitter

        return Fitter()

    def _healthy(self, db: Database) -> str:
        return naming.healthy_name(self._models.current(db), setup_of(db))

    def _monitor(self, db: Database) -> Monitor:
        return Monitor.of(db, self._models.criteria(db))

    def _added(self, db: Database, step: int, tables: Sequence[TableSource]) -> HistoryStep:
        taken = intake.Intake()
        names = []
        for source in tables:
            table, line = exports.read_records(db, source, self._models.current(db).model)
            doing(f"storing {table.name}")
            intake.take_in(db, table, line, step, taken)
            names.append(table.name)
        doing("judging the new records")
        watching.follow_records(db, self._monitor(db), taken.changed)
        summary = f"Added {_counted(db, taken.counts['added'])} from {listing(names, 3)}."
        if repeated := taken.counts["repeated"]:
            summary += f" The plant already had {repeated:,} more."
        if _reaches_an_answer(db, taken.changed):
            return self._refitted(db, step, summary, taken.warnings)
        return steps.finish(db, step, summary, taken.warnings)

    def _kept(self, db: Database, step: int, typed: Sequence[Told]) -> list[Told]:
        from latejoin._plant.teaching import named

        # A name that replaces another is no second word for it.
        spans = {(each.machine, each.start, each.end, each.tie) for each in typed}
        replaced = {
            each.id
            for each in answers.standing(db)
            if each.condition and (each.machine, each.start, each.end, each.tie) in spans
        }
        model = self._models.current(db)
        if replaced:
            model = self._fitter.model(db, self._models.fleet(db), model, replaced)
        told = named(db, model, typed)
        for each in told:
            answers.keep(db, step, each)
        return told

    def _refitted(
        self, db: Database, step: int, summary: str, warnings: Sequence[str] = ()
    ) -> HistoryStep:
        before = self._models.current(db)
        after = self._fitter.model(db, self._models.fleet(db), self._models.current(db))
        if self._models.put_in_force(db, after):
            doing("judging the records again")
            watching.follow_model(db, self._monitor(db))
        if gained := [name for name in after.classes if name not in before.classes]:
            summary += f" The model gained {listing(gained)}."
        if lost := [name for name in before.classes if name not in after.classes]:
            summary += f" The model no longer has {listing(lost)}."
        return steps.finish(db, step, summary, warnings)


def _span(start: float | None, end: float | None) -> tuple[float, float]:
    return -np.inf if start is None else start, np.inf if end is None else end


def _not_closed(db: Database, alarm_id: str) -> Alarm:
    if (alarm := alarms.find(db, alarm_id)).state == "closed":
        raise InputError("That alarm is closed. Correct its finding, or undo that step.")
    return alarm


def _acknowledged(db: Database, alarm: Alarm, note: str) -> HistoryStep:
    step = steps.begin(db, "acknowledge")
    alarms.respond(db, step, alarm, naming.typed_note(note))
    return steps.finish(db, step, _noted(f"Acknowledged {_named(db, alarm)}.", note))


def _counted(db: Database, count: int) -> str:
    return counted(count, records.unit(db))


def _of(machine: str | None) -> str:
    return f" of {quoted(machine)}" if machine else ""


def _named(db: Database, alarm: Alarm) -> str:
    since = clock_of(db).text(alarm.start)
    return f"the alarm {quoted(alarm.condition)}{_of(alarm.machine)} from {since}"


def _noted(summary: str, note: str) -> str:
    return f"{summary} Note: {note.strip()}" if note.strip() else summary


def _nothing_labelled(db: Database) -> str:
    clock = clock_of(db)
    every = records.all_series(db)
    first = clock.text(min(series.first for series in every))
    last = clock.text(max(series.last for series in every))
    return f"No record lies in any row of the log. The plant's run from {first} to {last}."


def _reaches_an_answer(db: Database, changed: Mapping[int, int]) -> bool:
    """Whether a record has come that lies before the end of an answered stretch."""
    ends: dict[str | None, float] = {}
    for told in answers.standing(db):
        if told.condition:
            key = None if told.machine is None else label_key(told.machine)
            ends[key] = max(told.end, ends.get(key, -np.inf))
    for series in records.all_series(db):
        end = max(ends.get(None, -np.inf), ends.get(series.key, -np.inf))
        if series.id in changed and changed[series.id] < records.position(db, series, end, True):
            return True
    return False
