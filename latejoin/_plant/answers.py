"""What people have said of the records. Nothing is deleted: a later step corrects or undoes it."""

import json
import re
from dataclasses import asdict, dataclass

from latejoin._plant.results import Alarm, Answer
from latejoin._plant.store import Database
from latejoin_core.names import label_key

_SOMETHING_NEW = re.compile(r"unfamiliar|(new|group)-\d+")  # as a guess


@dataclass(frozen=True)
class Told:
    """An answer as it is stored. It is of a stretch, unless `tie` singles out one record."""

    machine: str | None  # None for every machine
    start: float
    end: float
    condition: str  # "" if nobody could tell
    guess: str = ""
    is_new: bool = False  # the model had no such class at the time
    note: str = ""
    tie: int | None = None  # which of the records at `start`
    alarm: Alarm | None = None  # the one that it closed
    horizon: dict[str, float] | None = None  # each machine's last time, when the question was put
    id: int = 0
    step: int = 0
    logged: str = ""  # the condition before any correction, if it is a row of a log

    @property
    def entry(self) -> tuple[object, ...]:
        """What a row of a log keeps when its end is filled in or moved."""
        return self.machine, self.start, label_key(self.logged.rstrip("! "))

    @property
    def right(self) -> bool | None:
        if not (self.guess and self.condition):
            return None
        foresaw_new = self.is_new and _SOMETHING_NEW.fullmatch(self.guess) is not None
        return foresaw_new or label_key(self.guess) == label_key(self.condition)

    def shown(self) -> Answer:
        return Answer(
            self.id,
            self.step,
            self.machine,
            self.start,
            self.end,
            self.condition,
            self.guess,
            self.right,
            self.note,
        )


def keep(db: Database, step: int, told: Told) -> None:
    alarm = told.alarm and json.dumps(asdict(told.alarm) | {"shelved_until": None})
    horizon = told.horizon and json.dumps(told.horizon)
    stretch = [told.machine, told.start, told.end, told.tie]
    said = [told.condition, told.guess, told.is_new, told.note]
    db.execute(
        "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [step, *stretch, *said, alarm, horizon],
    )


def correct(db: Database, step: int, answer: int, condition: str, is_new: bool) -> None:
    db.execute("REPLACE INTO corrections VALUES (?, ?, ?, ?)", [step, answer, condition, is_new])


def standing(db: Database, since: int = 0, closings: bool = False) -> list[Told]:
    """As corrected, the oldest first, from the step `since` on.

    A row of a log gives way to a later one that differs only in its end.
    """
    corrections = db.execute(
        "SELECT answer, condition, is_new FROM corrections JOIN steps ON id = step "
        "WHERE NOT undone ORDER BY step"
    )
    corrected = {answer: said for answer, *said in corrections}
    rows = db.execute(
        "SELECT answers.*, kind FROM answers JOIN steps ON steps.id = step "
        "WHERE NOT undone AND step >= ? AND (alarm IS NOT NULL OR NOT ?) ORDER BY answers.id",
        [since, closings],
    )
    found = []
    for number, step, machine, start, end, tie, condition, guess, is_new, *rest in rows:
        note, alarm, horizon, kind = rest
        logged = condition if kind == "label" else ""
        condition, is_new = corrected.get(number, (condition, is_new))
        told = Told(
            machine,
            start,
            end,
            condition,
            guess,
            bool(is_new),
            note,
            tie,
            alarm and Alarm(**json.loads(alarm)),
            horizon and json.loads(horizon),
            number,
            step,
            logged,
        )
        found.append(told)
    latest = {told.entry: told.step for told in found if told.logged}
    return [told for told in found if not told.logged or told.step == latest[told.entry]]
