"""The question sheet: a few records for an engineer to name, and the way back for the answers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import counted, feature_key, label_key, printable, quoted
from latejoin_core.tables import Table, read_table, table_options
from onboarding.discovery.questions import Question
from onboarding.personal.labelled import fingerprints
from onboarding.review.evidence import Evidence

ROW, GUESS, WHY, ANSWER, CHECK = OWN_COLUMNS = ("row", "guess", "why", "answer", "check")
MOST_IDENTIFIERS = 6  # the sheet is to be read across without scrolling
ANSWERED = "answered earlier"
NO_ANSWER = ("?", "??", "???", "-", "–", "don't know", "do not know", "not sure")


def guess(evidence: Evidence, question: Question) -> str:
    return evidence.name(question.guess) or "none"


def question_sheet(pool: Table, evidence: Evidence, kept: np.ndarray) -> pd.DataFrame:
    """The questions, then the answers in `kept`, so that the latest sheet is all that is needed.

    `pool` is as it was read, and `kept` has an answer or "" for each of its records.
    """
    earlier, asked = np.flatnonzero(kept != ""), evidence.questions
    rows = np.array([*(evidence.rows[each.record] for each in asked), *earlier], dtype=np.intp)
    naming = pool.naming_column()
    first = [] if naming is None else [naming.name]
    others = [name for name in pool.identifiers if name not in (*first, *pool.unused)]
    carried = pool.identifiers[[*first, *others][:MOST_IDENTIFIERS]].iloc[rows]
    clashing = {name: f"{name} (input)" for name in carried if feature_key(name) in OWN_COLUMNS}
    own = {
        ROW: pool.rows[rows],
        GUESS: [*(guess(evidence, each) for each in asked), *[""] * len(earlier)],
        WHY: [*(each.why for each in asked), *[ANSWERED] * len(earlier)],
        ANSWER: kept[rows],
        CHECK: _checks(pool, rows),
    }
    return carried.rename(columns=clashing).reset_index(drop=True).assign(**own)


def read_answers(pool: Table, sheets: Sequence[Path]) -> tuple[np.ndarray, list[str]]:
    """An answer or "" for each record of the pool, and any warnings. A later sheet corrects."""
    answers, warnings = np.full(len(pool), "", dtype=object), []
    for path in sheets:
        sheet = _read(path)
        sheet = sheet.take(_answered(sheet))
        if not len(sheet):
            warnings.append(f"{printable(sheet.name)} has nothing under {quoted(ANSWER)} yet.")
            continue
        places = _places(pool, sheet)
        given = pd.Series(sheet.labels).map(label_key).groupby(places).nunique()
        if (given > 1).any():
            record = pool.record_names(given.index[given > 1][:1].to_numpy())[0]
            raise InputError(
                f"{printable(sheet.name)} gives {printable(record)} two answers. Keep one."
            )
        answers[places] = sheet.labels
    return answers, warnings


def with_answers(pool: Table, answers: np.ndarray) -> Table:
    if not (answers != "").any():
        return pool
    labels = answers if pool.labels is None else np.where(answers != "", answers, pool.labels)
    return replace(pool, labels=labels)


def refuse_to_lose_answers(path: Path, answers: np.ndarray, pool: Table) -> None:
    """A new sheet may replace an old one only if it carries on every answer in it."""
    if not path.is_file():
        return
    try:
        sheet = _read(path)
    except InputError:
        return  # not a question sheet
    sheet = sheet.take(_answered(sheet))
    try:
        lost = np.count_nonzero(answers[_places(pool, sheet)] == "") if len(sheet) else 0
    except InputError:
        lost = len(sheet)
    if lost:
        raise InputError(
            f"{printable(str(path))} holds {counted(int(lost), 'answer')} that would be lost. "
            "Give it as --answers, and choose another name for --questions."
        )


def _read(path: Path) -> Table:
    with table_options():  # --sheet and --encoding are about the user's files
        return read_table(path, label=ANSWER, features=[ROW], blank_labels=True)


def _answered(sheet: Table) -> np.ndarray:
    assert sheet.labels is not None
    return ~pd.Series(sheet.labels).str.casefold().isin(("", *NO_ANSWER)).to_numpy()


def _places(pool: Table, sheet: Table) -> np.ndarray:
    """The pool's position for each row of the sheet, which may have been sorted or cut."""
    places = pd.Index(pool.rows.astype(float)).get_indexer(sheet.values[:, 0])
    wrong = places < 0
    if checks := [name for name in sheet.identifiers if feature_key(name) == CHECK]:
        written = sheet.identifiers[checks[0]].astype("string").fillna("").str.strip().to_numpy()
        wrong |= (written != "") & (written != _checks(pool, places))
    if wrong.any():
        raise InputError(
            f"{printable(sheet.name)}, row {sheet.rows[wrong.argmax()]}: {printable(pool.name)} "
            f"has no such record in that {quoted(ROW)}. Answer with the pool and the --without "
            "that the questions came from, and leave the pool's rows as they were."
        )
    return places


def _checks(pool: Table, rows: np.ndarray) -> np.ndarray:
    """A short mark of each record's values, which a spreadsheet takes for text.

    Single precision, so that saving the pool again in another format changes none.
    """
    marks = fingerprints(pool.values[rows].astype(np.float32) + 0)
    return np.array([f"k{mark % 16**5:05x}" for mark in marks.tolist()], dtype=object)
