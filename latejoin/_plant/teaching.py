"""From what a person typed to answers that can be stored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from latejoin._monitoring.states import FROZEN, HEALTHY, SILENT, UNFAMILIAR
from latejoin._plant import answers, records, sampling, verdicts
from latejoin._plant.answers import Told
from latejoin._plant.fitting import horizon_now, pool_of
from latejoin._plant.naming import HeldBack, choices, healthy_name, typed_name
from latejoin._plant.records import StoredRecords
from latejoin._plant.sampling import RecordSample
from latejoin._plant.setup import setup_of
from latejoin._plant.store import Database, fact
from latejoin_core.errors import InputError
from latejoin_core.names import counted, label_key, listing, quoted
from latejoin_core.storage.bundle import Bundle
from onboarding.review.answers import INSIST, OUR_GUESS, vetted


def named(db: Database, bundle: Bundle, typed: Sequence[Told]) -> list[Told]:
    """Each condition in the plant's spelling. A new name that looks like a slip stops them all."""
    earlier = [told.condition for told in answers.standing(db) if told.condition]
    known = {label_key(name): name for name in (*earlier, *choices(bundle, setup_of(db)))}
    classes = set(map(label_key, bundle.classes))
    spellings = dict(known)
    found = []
    doubtful = []
    for told in typed:
        text = typed_name(told.condition)
        name = text if label_key(text) in known else text.rstrip(f"{INSIST} ")
        key = label_key(name)
        if key not in known and (OUR_GUESS.fullmatch(key) or key in (UNFAMILIAR, SILENT, FROZEN)):
            raise InputError(
                f"{quoted(name)} is a word of latejoin's own. Say what the condition really was."
            )
        spelled = spellings.setdefault(key, name)
        found.append(replace(told, condition=spelled, is_new=key not in classes))
        if key and key not in known:
            doubtful.append(replace(told, condition=text))
    if doubtful:
        _refuse_slips(db, bundle, found, doubtful)
    return found


def _refuse_slips(db: Database, bundle: Bundle, every: list[Told], doubtful: list[Told]) -> None:
    """They are compared with the other answers, among some of the plant's records."""
    typed_as = {label_key(told.condition.rstrip(f"{INSIST} ")): told.condition for told in doubtful}
    typed_as |= {
        label_key(told.condition.rstrip(f"{INSIST} ")): told.condition
        for told in doubtful
        if told.condition.endswith(INSIST)
    }
    stretches = sampling.labelled_stretches(db, every, healthy_name(bundle, setup_of(db)))
    labelled = sampling.of_stretches(db, stretches)
    others = sampling.to_ask_about(db, stretches, every, horizon_now(db))
    sample = RecordSample(
        StoredRecords.joined([labelled.records, others.records]),
        np.append(labelled.machines, others.machines),
        np.append(labelled.positions, others.positions),
        np.append(labelled.labels, others.labels),
    )
    typed = np.array([typed_as.get(label_key(name), "") for name in sample.labels], object)
    if not any(typed):
        return
    pool = pool_of(db, replace(sample, labels=np.where(typed == "", sample.labels, "")), bundle, "")
    if held_back := vetted(bundle.model, pool, typed).held_back:
        text, reason = next(iter(held_back.items()))
        raise HeldBack(
            f"{quoted(text)} {reason.removeprefix('Held back: it ')}, so nothing was changed. "
            f"If it is a condition of its own, write {quoted(text + INSIST)}."
        )


def with_guess(db: Database, told: Told, healthy: str) -> tuple[Told, int]:
    """With the commonest verdict on its records, and how many those are."""
    conditions = [healthy, *fact(db, "conditions")]
    counts = np.zeros(len(conditions), int)
    total = 0
    key = None if told.machine is None else label_key(told.machine)
    for series in records.all_series(db, key):
        span = sampling.positions_of(db, series, told)
        states = verdicts.read(db, series, span)["state"]
        counts += np.bincount(states[states >= HEALTHY] - HEALTHY, minlength=len(conditions))
        total += len(span)
    return replace(told, guess=conditions[counts.argmax()] if counts.any() else ""), total


def unseen(db: Database, rows: Sequence[Told]) -> list[Told]:
    """A log is often given again with more rows. Those that it had before are no news.

    Nor do they take back a correction that was made since.
    """
    said = {
        (told.machine, told.start, told.end): {label_key(told.condition), label_key(told.logged)}
        for told in answers.standing(db)
    }
    return [
        told
        for told in rows
        if label_key(told.condition.rstrip(f"{INSIST} "))
        not in said.get((told.machine, told.start, told.end), ())
    ]


def faults_that_stay(
    db: Database, rows: Sequence[Told], fresh: Sequence[Told], healthy: str
) -> list[str]:
    """A warning of each fault that the log leaves out, though a new row calls its time healthy."""
    listed = {(told.machine, told.start, told.end) for told in rows}
    healthy_rows = [told for told in fresh if label_key(told.condition) == label_key(healthy)]
    staying = [
        fault
        for fault in answers.standing(db)
        if label_key(fault.condition) not in ("", label_key(healthy))
        if (fault.machine, fault.start, fault.end) not in listed
        if any(_reaches_into(row, fault) for row in healthy_rows)
    ]
    if not staying:
        return []
    return [
        f"The log's healthy rows reach into {counted(len(staying), 'earlier answer')} of "
        f"{listing(dict.fromkeys(fault.condition for fault in staying))}, which still holds there. "
        f"To take one back, give a row with its own times, or undo step {staying[-1].step}."
    ]


def _reaches_into(row: Told, fault: Told) -> bool:
    overlaps = row.start <= fault.end and fault.start <= row.end
    is_within = fault.start <= row.start and row.end <= fault.end
    return row.machine in (None, fault.machine) and overlaps and not is_within
