"""Which typed answers become labels. A slip of the hand must not open a class."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latejoin_core.evaluation.scoring import in_spelling_of
from latejoin_core.names import counted, healthy_by_name, label_key, near_misses, quoted
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from onboarding.review.lookalikes import Layout

INSIST = "!"  # after an answer: take it as it stands
# These two match a `label_key`.
CANNOT_TELL = re.compile(
    r".*\?|(unknown|unsure|unclear|undecided|other|skip|idk|tbd|tbc|null|nan|#?n[/.]?a|no idea"
    r"|not (sure|known|checked|inspected)|(i )?(do|can) ?n[o'’]?t (know|tell|say)"
    r"|can['’]?t (tell|say))\.?"
)
OUR_GUESS = re.compile(r"none|(new|group|undecided)-\d+")
WORDS = re.compile(r"[^\W\d_]{3,}")


@dataclass(frozen=True, eq=False)
class Answers:
    """The arrays have an entry for each record of the pool."""

    typed: np.ndarray  # as the sheets have it, and as the next one will; "" where there is none
    guesses: np.ndarray  # ours, as they stood beside the answers
    labels: np.ndarray  # "" also where an answer was held back
    insisted: np.ndarray
    held_back: dict[str, str]  # for each such answer as typed, the reason
    warnings: list[str]

    def given_to(self, pool: Table) -> Table:
        """An answer goes before the table's own label."""
        answered = self.labels != ""
        if not answered.any():
            return pool
        own = "" if pool.labels is None else pool.labels
        return replace(pool, labels=np.where(answered, self.labels, own), insisted=self.insisted)


def vetted(
    model: Predictor, pool: Table, typed: np.ndarray, guesses: np.ndarray | None = None
) -> Answers:
    """The model's classes and the table's own labels are taken as they are."""
    own = np.full(len(pool), "", dtype=object) if pool.labels is None else pool.labels
    names = {label_key(name): name for name in (*dict.fromkeys(own), *model.classes) if name}
    labels, insisted = typed.copy(), np.zeros(len(pool), dtype=bool)
    for row in np.flatnonzero(typed != ""):
        if label_key(typed[row]) not in names:
            labels[row] = typed[row].rstrip(f"{INSIST} ")
            insisted[row] = "" != labels[row] != typed[row]
    keys = np.array([label_key(text) for text in labels], dtype=object)
    others = np.where(keys != "", keys, [label_key(text) for text in own])
    vouched, held_back, warnings = set(keys[insisted]), dict[str, str](), []
    # Of two spellings, the one to keep is the one insisted on, or else the commoner.
    counts = Counter(key for key in keys if key and key not in names)
    for key in sorted(counts, key=lambda key: (key not in vouched, -counts[key])):
        rows = np.flatnonzero(keys == key)
        text, given = labels[rows[0]], counted(len(rows), "answer")
        insisting = f"If {quoted(text)} is a class of its own, type {quoted(text + INSIST)}."
        near = [] if key in vouched else near_misses(text, names.values())
        near = [name for name in near if not _other_word(key, label_key(name))]
        if key in vouched:
            names[key] = text
        elif reason := _no_name(key) or Layout(model, pool, others).lookalike(key, near):
            held_back |= dict.fromkeys(typed[rows], f"Held back: it {reason}")
            warnings.append(f"{quoted(text)} {reason}, so {given} went unused. {insisting}")
        else:
            names[key] = text
            warnings += [
                f"{quoted(text)} is spelled much like {quoted(name)}, but its records differ, so "
                "it counts as a class of its own. If that is wrong, correct the sheet."
                for name in near[:1]
            ]
    labels = np.array([names.get(key, "") for key in keys], dtype=object)
    guesses = np.full(len(pool), "", dtype=object) if guesses is None else guesses
    return Answers(typed, guesses, labels, insisted, held_back, warnings)


def vetted_labels(model: Predictor, pool: Table) -> Table:
    """The table's own labels, less any new name that may be another word for the healthy class.

    Faults that look alike are common in a plant's own records, so those names stand.
    """
    healthy = model.healthy or healthy_by_name(model.classes)
    if pool.labels is None or not (healthy and model.centres_decide):
        return pool
    known = set(map(label_key, model.classes))
    codes, typed = pd.factorize(pool.labels)
    names = [text if label_key(text) in known else text.rstrip(f"{INSIST} ") for text in typed]
    keys = np.array(list(map(label_key, names)), dtype=object)
    vouched = {key for key, name, text in zip(keys, names, typed, strict=True) if name != text}
    layout = Layout(model, pool, np.where(pool.usable, keys[codes], ""))
    labels, warnings = np.array(names, dtype=object), []
    for key in sorted(set(layout.keys) - known - vouched - {""}):
        if reason := layout.synonym(key, [healthy]):
            text, given = labels[keys == key][0], counted(int(np.sum(layout.keys == key)), "label")
            warnings.append(
                f"{quoted(text)} {reason}, so {given} went unused. If {quoted(text)} is a class of "
                f"its own, write {quoted(text + INSIST)}."
            )
            labels[keys == key] = ""
    return replace(pool, labels=labels[codes], warnings=(*pool.warnings, *warnings))


@dataclass(frozen=True)
class Agreement:
    right: int = 0
    guesses: int = 0
    on_sheets: bool = False  # the guesses stood beside the answers


def agreement(base: Bundle, pool: Table, guesses: np.ndarray | None) -> Agreement:
    """A guess is what the bundle in use predicts. A group is also right for a new name."""
    if pool.labels is None:
        return Agreement()
    told = (pool.labels != "") & pool.usable
    on_sheets = guesses is not None and bool((told & (guesses != "")).any())
    if guesses is not None and on_sheets:
        told &= guesses != ""
    predicted = np.array(base.classes)[base.model.judge(pool.values[told]).classes]
    foreseen = predicted == in_spelling_of(base.model.classes, pool.labels[told])
    if guesses is None or not on_sheets:
        return Agreement(int(foreseen.sum()), len(foreseen))
    known = {label_key(name) for name in base.classes if name not in base.history.unnamed}
    keys = map(label_key, guesses[told]), map(label_key, pool.labels[told])
    right = [
        answer == guess
        or bool(OUR_GUESS.fullmatch(guess) and answer not in known)
        or bool(guess.startswith("group-") and was_predicted)  # it takes no record from a class
        for guess, answer, was_predicted in zip(*keys, foreseen, strict=True)
    ]
    return Agreement(sum(right), len(right), on_sheets=True)


def _no_name(key: str) -> str:
    if OUR_GUESS.fullmatch(key):
        return "is our own guess and names no condition"
    return 'reads as "cannot tell"' if CANNOT_TELL.fullmatch(key) else ""


def _other_word(key: str, other: str) -> bool:
    """No slip of the hand makes "inner race" of "outer race", however much they share."""
    mine, theirs = (WORDS.findall(each) for each in (key, other))
    mine, theirs = [w for w in mine if w not in theirs], [w for w in theirs if w not in mine]
    return bool(mine and theirs and not near_misses("".join(mine), ["".join(theirs)]))
