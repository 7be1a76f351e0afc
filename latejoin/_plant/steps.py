"""The history: each step stays in it, also once it has been undone."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from latejoin._plant import answers
from latejoin._plant.results import HistoryStep, StepKind
from latejoin._plant.store import Database
from latejoin_core.errors import InputError

TEACHING = ("label", "mark", "close", "answer", "correct", "update")  # these can change the model


def begin(db: Database, kind: StepKind) -> int:
    row = db.execute("INSERT INTO steps (at, kind, summary) VALUES (?, ?, '')", [time.time(), kind])
    assert row.lastrowid is not None
    return row.lastrowid


def finish(db: Database, step: int, summary: str, warnings: Iterable[str] = ()) -> HistoryStep:
    said = json.dumps(list(dict.fromkeys(warnings)))
    db.execute("UPDATE steps SET summary = ?, warnings = ? WHERE id = ?", [summary, said, step])
    return _steps(db, "id = ?", [step], 1)[0]


def history(db: Database, limit: int, adds: bool, before: int | None) -> list[HistoryStep]:
    values = [adds, math.inf if before is None else float(before)]
    return _steps(db, "(? OR kind != 'add') AND id < ?", [*values], limit)


def numbered(db: Database, step: int) -> HistoryStep:
    if found := _steps(db, "id = ?", [float(step)], 1):
        return found[0]
    raise InputError(
        f"The history has no step {step}. `latejoin plant status` lists the last ones."
    )


def to_undo(db: Database, step: int | None) -> HistoryStep:
    """By default the last that a person made, since a scheduler may have added records since."""
    if step is None:
        by_a_person = "NOT undone AND kind NOT IN ('init', 'add', 'undo')"
        no_old_log = "(kind != 'label' OR id IN (SELECT step FROM answers))"
        found = _steps(db, f"{by_a_person} AND {no_old_log}", [], 1)
        if not found:
            raise InputError(
                "There is no step to undo. To take out the records of an `add`, name its step."
            )
        return found[0]
    if (named := numbered(db, step)).undone:
        raise InputError(f"Step {step} has been undone already.")
    if named.kind in ("init", "undo"):
        raise InputError(f"Step {step} is an `{named.kind}`, which cannot be undone.")
    return named


def local_time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds).astimezone()


def _steps(db: Database, condition: str, values: list[object], limit: int) -> list[HistoryStep]:
    rows = db.execute(
        f"SELECT * FROM steps WHERE {condition} ORDER BY id DESC LIMIT ?", [*values, limit]
    ).fetchall()
    is_taught = any(kind in TEACHING for _, _, kind, *_ in rows)
    told = answers.standing(db, since=rows[-1][0]) if is_taught else []
    guesses = Counter(each.step for each in told if each.right is not None)
    right = Counter(each.step for each in told if each.right)
    return [
        HistoryStep(
            step,
            local_time(at),
            kind,
            summary,
            bool(undone),
            guesses[step],
            right[step],
            tuple(json.loads(warnings)),
        )
        for step, at, kind, summary, undone, warnings in rows
    ]
