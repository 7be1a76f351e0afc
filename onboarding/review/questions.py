"""The question sheet: a few records for an engineer to name, and the way back for the answers."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import counted, feature_key, label_key, printable, quoted
from latejoin_core.parsing.cells import as_text
from latejoin_core.tables import Table, read_table, table_options
from latejoin_core.tables.choices import chosen
from latejoin_core.tables.reading import NoRecords
from onboarding.personal.labelled import fingerprints
from onboarding.review.answers import INSIST, Answers
from onboarding.review.evidence import Evidence

ROW, GUESS, WHY, ANSWER, CHECK = OWN_COLUMNS = ("row", "guess", "why", "answer", "check")
MOST_IDENTIFIERS = 6  # the sheet is to be read across without scrolling
ANSWERED = "answered earlier"
SHRUG = re.compile(r"[?!.–—-]*")  # as good as a blank
HINT = (
    "Pick a class or type a new name. Leave it blank if you cannot tell. To insist on an answer "
    f"that was held back or disputed, end it with {INSIST}"
)


def question_sheet(pool: Table, evidence: Evidence, kept: Answers) -> pd.DataFrame:
    """The questions, then the answers so far, so that the latest sheet is all that is needed.

    `pool` is as it was read.
    """
    asked = evidence.questions
    rows = evidence.rows[[each.record for each in asked]]
    earlier = np.setdiff1d(np.flatnonzero(kept.typed != ""), rows)
    rows = np.append(rows, earlier)
    reasons = [*(each.why for each in asked), *[ANSWERED] * len(earlier)]
    naming = pool.naming_column()
    first = [] if naming is None else [naming.name]
    others = [name for name in pool.identifiers if name not in (*first, *pool.unused)]
    carried = pool.identifiers[[*first, *others][:MOST_IDENTIFIERS]].iloc[rows]
    clashing = {name: f"{name} (input)" for name in carried if feature_key(name) in OWN_COLUMNS}
    own = {
        ROW: pool.rows[rows],
        GUESS: [*(each.guess for each in asked), *kept.guesses[earlier]],
        WHY: list(map(kept.held_back.get, kept.typed[rows], reasons)),
        ANSWER: kept.typed[rows],
        CHECK: _checks(pool, rows),
    }
    sheet = carried.rename(columns=clashing).reset_index(drop=True).assign(**own)
    offered = dict.fromkeys([*evidence.model.classes, *filter(None, kept.labels)])
    sheet.attrs = {"choices": {ANSWER: (list(offered), HINT)}}
    return sheet


def read_answers(pool: Table, sheets: Sequence[Path]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each record's answer and the guess beside it, and any warnings. A later sheet corrects."""
    (answers, guesses), warnings = np.full((2, len(pool)), "", dtype=object), list[str]()
    for path in sheets:
        sheet = _answered(path)
        warnings += sheet.warnings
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
        answers[places], guessed = sheet.labels, _column(sheet, GUESS)
        guesses[places[guessed != ""]] = guessed[guessed != ""]  # 0.2.0 carried no guess on
    return answers, guesses, warnings


def refuse_to_lose_answers(path: Path, answers: Answers, pool: Table) -> None:
    """A new sheet may replace a file only if it is known to carry on every answer in it."""
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        sheet = _answered(path)
    except NoRecords:
        return
    except InputError as error:
        raise InputError(
            f"{printable(str(path))} may hold answers, but cannot be read as a question sheet, so "
            f"it is left as it is: choose another name for --questions. {error}"
        ) from None
    try:
        lost = np.count_nonzero(answers.typed[_places(pool, sheet)] == "") if len(sheet) else 0
    except InputError:
        lost = len(sheet)
    if lost:
        raise InputError(
            f"{printable(str(path))} holds {counted(int(lost), 'answer')} that would be lost. "
            "Give it as --answers, and choose another name for --questions."
        )


def _answered(path: Path) -> Table:
    """The rows that have an answer. We write UTF-8, so --encoding holds only if it no longer is."""
    data = path.read_bytes() if path.is_file() else b""
    encoding = None if data.decode(errors="ignore").encode() == data else chosen("encoding", path)
    with table_options(encoding=encoding):  # --sheet is about the user's own workbooks
        sheet = read_table(path, label=ANSWER, features=[ROW], blank_labels=True)
    assert sheet.labels is not None
    return sheet.take(np.array([not SHRUG.fullmatch(text) for text in sheet.labels]))


def _column(sheet: Table, name: str) -> np.ndarray:
    """Its cells as text, all blank if the column was deleted."""
    found = [cells for title, cells in sheet.identifiers.items() if feature_key(str(title)) == name]
    texts = as_text(found[0]).to_pylist() if found else [""] * len(sheet)
    return np.array([text.strip() for text in texts], dtype=object)


def _places(pool: Table, sheet: Table) -> np.ndarray:
    """The pool's position for each row of the sheet, which may have been sorted or cut."""
    places = pd.Index(pool.rows.astype(float)).get_indexer(sheet.values[:, 0])
    written = _column(sheet, CHECK)
    wrong = (places < 0) | ((written != "") & (written != _checks(pool, places)))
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
