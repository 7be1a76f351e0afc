"""Which typed answers become labels. A slip of the hand must not open a class."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from latejoin_core.models.gaussian import squared_distances
from latejoin_core.names import counted, label_key, near_misses, quoted
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from onboarding.fleet.union import is_placeholder
from onboarding.geometry import geometry_of

INSIST = "!"  # after an answer: take it as it stands
NO_GUESS = "none"
# These two match a `label_key`.
CANNOT_TELL = re.compile(
    r".*\?|(unknown|unsure|unclear|undecided|other|skip|idk|tbd|tbc|null|nan|#?n[/.]?a|no idea"
    r"|not (sure|known|checked|inspected)|(i )?(do|can) ?n[o'’]?t (know|tell|say)"
    r"|can['’]?t (tell|say))\.?"
)
OUR_GUESS = re.compile(rf"{NO_GUESS}|(new|undecided)-\d+")
SLIP_LEVEL = 0.01  # how often a record lies so far from its class that a slip passes for a name
CODE_LEVEL = 0.25  # likewise for names that differ only in a number, as a series of codes does
DIGITS, WORDS = re.compile(r"\d"), re.compile(r"[^\W\d_]{3,}")
MOST_RECORDS = 2000  # that show how widely the pool's records lie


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
        elif reason := _no_name(key) or _slip(model, pool, others, rows, near):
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


def agreement(base: Bundle, pool: Table, guesses: np.ndarray | None) -> tuple[int, int] | None:
    """The sheets' guesses that were right, and all. A new group is right if its answer is new."""
    if guesses is None or pool.labels is None:
        return None
    known = {label_key(name) for name in base.classes if name not in base.history.unnamed}
    rows = np.flatnonzero((guesses != "") & (pool.labels != ""))
    pairs = zip(map(label_key, guesses[rows]), map(label_key, pool.labels[rows]), strict=True)
    right = sum(
        answer == guess or (is_placeholder(guess) and answer not in known)
        for guess, answer in pairs
    )
    return (right, len(rows)) if len(rows) else None


def _no_name(key: str) -> str:
    if OUR_GUESS.fullmatch(key):
        return "is our own guess and names no condition"
    return 'reads as "cannot tell"' if CANNOT_TELL.fullmatch(key) else ""


def _other_word(key: str, other: str) -> bool:
    """No slip of the hand makes "inner race" of "outer race", however much they share."""
    mine, theirs = (WORDS.findall(each) for each in (key, other))
    mine, theirs = [w for w in mine if w not in theirs], [w for w in theirs if w not in mine]
    return bool(mine and theirs and not near_misses("".join(mine), ["".join(theirs)]))


def _slip(
    model: Predictor, pool: Table, keys: np.ndarray, rows: np.ndarray, near: list[str]
) -> str:
    """Real codes such as IR014 and IR021 are near misses too, but their records lie apart.

    `keys` has each record's label or answer. A class lies where its records here do, or else at
    the model's centre. With neither, nothing speaks for the new spelling.
    """
    if not near:
        return ""
    geometry = geometry_of(model)
    whitening = geometry.metric.whitening

    def points(chosen: np.ndarray) -> np.ndarray:
        return model.inputs(pool.values[chosen[:: len(chosen) // MOST_RECORDS + 1]]) @ whitening

    centres = zip(map(label_key, model.classes), geometry.means @ whitening, strict=True)
    means = {key: centre for key, centre in centres if np.isfinite(centre).all()}
    means |= {key: points(np.flatnonzero(keys == key)).mean(axis=0) for key in set(keys) - {""}}
    places = np.array(list(means.values()))
    usual = np.median(squared_distances(points(np.arange(len(pool))), places).min(axis=1))
    width, own = places.shape[1], keys[rows[0]]
    for name, key in zip(near, map(label_key, near), strict=True):
        level = CODE_LEVEL if DIGITS.sub("", key) == DIGITS.sub("", own) else SLIP_LEVEL
        sampling = 1 / len(rows) + 1 / max(int(np.sum(keys == key)), 1)
        limit = max(sampling, 1) * usual * chdtri(width, level) / chdtri(width, 0.5)
        if key not in means or np.square(means[key] - means[own]).sum() <= limit:
            return f"may be a slip for {quoted(name)}"
    return ""
