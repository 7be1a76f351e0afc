"""The next record to ask a person about."""

import re
from collections.abc import Iterator

from latejoin._plant import answers, records
from latejoin._plant.answers import Told
from latejoin._plant.fitting import Asked
from latejoin._plant.records import Series
from latejoin._plant.results import OpenQuestion, Review
from latejoin._plant.store import Database
from latejoin_core.errors import InputError


def review_of(db: Database, asked: Asked | None, choices: list[str]) -> Review:
    told = [each for each in answers.standing(db) if each.tie is not None]
    given = sum(bool(each.condition) for each in told)
    right = sum(bool(each.right) for each in told)
    if asked is None:
        return Review(None, False, None, given, right, choices, "No record is without a label.")
    met = {(each.machine, each.start, each.tie) for each in told}
    waiting = (
        question
        for question, tie in questions_of(db, asked)
        if (question.machine, question.time, tie) not in met
    )
    result = asked.result
    return Review(
        next(waiting, None), result.enough, result.accuracy, given, right, choices, result.finding
    )


def questions_of(db: Database, asked: Asked) -> Iterator[tuple[OpenQuestion, int]]:
    """The most useful first, each with its place among the records that share its time."""
    sample = asked.sample
    evidence = asked.result.evidence
    for row, question in zip(asked.result.questions, evidence.questions, strict=True):
        series = records.existing_series(db, sample.machines[row])
        time = float(sample.records.times[row])
        tie = int(sample.positions[row]) - records.position(db, series, time)
        readings = dict(
            zip(evidence.pool.features, evidence.pool.values[row].tolist(), strict=True)
        )
        name = f"{series.id}_{tie}_{time!r}".replace("+", "")
        file = sample.records.files[row]
        yield (
            OpenQuestion(name, series.name, time, file, question.guess, question.why, readings),
            tie,
        )


def record_of(db: Database, question_id: str) -> tuple[Series, Told]:
    """The record that a question is about, as an answer that says nothing yet."""
    if parts := re.fullmatch(r"(\d{1,9})_(\d{1,9})_(-?\d+(?:\.\d+)?(?:e-?\d+)?)", question_id):
        tie = int(parts[2])
        time = float(parts[3])
        for series in records.all_series(db):
            if series.id == int(parts[1]) and tie < len(records.between(db, series, time, time)):
                return series, Told(series.name, time, time, "", tie=tie)
    raise InputError("The plant no longer has the record of that question. Ask for the next one.")
