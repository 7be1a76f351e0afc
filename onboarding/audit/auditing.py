"""Auditing two related bundles: every decision on a table that differs between them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.evaluation.scoring import in_spelling_of, match_outputs
from latejoin_core.models.network import chunks
from latejoin_core.names import counted, listing
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle, beside_identifiers
from latejoin_core.tables import Table
from onboarding.audit.lineage import Lineage, lineage
from onboarding.audit.result import Accuracy, Audit, SupportGroup, SweepPoint
from onboarding.personal.certificates import margins
from onboarding.personal.flips import GROUPS, Tally, balanced, support_groups, upper_bound
from onboarding.personal.moving import centre_displacements, count_certified
from onboarding.personal.sweep import sweep_decisions


@dataclass(frozen=True)
class _Roll:
    """One numbering for both bundles' classes and the table's labels."""

    names: np.ndarray
    before: np.ndarray  # the number of each class of the earlier bundle
    after: np.ndarray
    truth: np.ndarray | None  # the number of each record's label
    support: np.ndarray  # for each number; NaN where it was not recorded
    matched: dict[str, str]

    @property
    def groups(self) -> np.ndarray:
        """Added classes stand apart: they cannot be harmed, and would dilute the others' harm."""
        groups = support_groups(self.support)
        groups[np.setdiff1d(self.after, self.before)] = "new"
        return groups

    def counted_under(self, was: np.ndarray) -> np.ndarray:
        return was if self.truth is None else self.truth

    def tally(self, was: np.ndarray, now: np.ndarray) -> Tally:
        return Tally.of(self.counted_under(was), was, now, len(self.names))


def audit_table(before: Bundle, after: Bundle, table: Table) -> Audit:
    """`table` has the features of both bundles. Without labels, only changes are counted."""
    doing("comparing the decisions")
    path = lineage(before, after)
    table = table.take(table.usable)
    if not len(table):
        raise InputError(f"{table.name} has no usable record. Check that its cells are filled.")
    (was, margin), (now, _) = (_decide(bundle.model, table) for bundle in (before, after))
    roll = _call_roll(before, after, path, table.labels, was, now)
    was, now = roll.before[was], roll.after[now]
    tally, labelled = roll.tally(was, now), roll.truth is not None
    moved = np.full(len(roll.names), np.nan)
    _, old, new = np.intersect1d(roll.before, roll.after, return_indices=True)
    comparable = before.features == after.features  # not once one has left sensors out
    values = table.with_features(before.features).values
    if comparable:
        moved[roll.after[new]] = centre_displacements(before.model, after.model, old, new)
    flips = _flips(table, roll, was, now, margin, moved)
    sweep = []
    for strength, chosen, decided in sweep_decisions(before, after, values):
        swept = roll.tally(was, now if chosen else roll.after[decided])
        accuracy = _accuracy(swept.correct_after, swept) if labelled else None
        changed = int(swept.changed.sum())
        sweep.append(SweepPoint(strength, chosen, changed, accuracy, _groups(roll, swept)))
    return Audit(
        before=before,
        after=after,
        table=table.name,
        finding=_finding(tally, labelled),
        steps=tuple(change.summary for change in path.done),
        records=len(table),
        changed=len(flips),
        harmed=int(tally.harmed.sum()) if labelled else None,
        helped=int(tally.helped.sum()) if labelled else None,
        accuracy_before=_accuracy(tally.correct, tally) if labelled else None,
        accuracy_after=_accuracy(tally.correct_after, tally) if labelled else None,
        groups=_groups(roll, tally),
        by_class=_by_class(roll, tally, was, now, moved),
        transfers=_transfers(flips, labelled),
        flips=flips,
        matched=roll.matched,
        certified=count_certified(before.model, after.model, values) if comparable else None,
        sweep=tuple(sweep),
        warnings=[*table.warnings, *_doubts(table.name, path, roll, tally)],
    )


def _decide(model: Predictor, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Each record's class and margin."""
    values = table.with_features(model.features).values
    classes, leads = np.empty(len(values), dtype=np.intp), np.empty(len(values))
    for rows in chunks(len(values)):
        logits = model.scores(values[rows])[1]
        classes[rows], leads[rows] = logits.argmax(axis=1), margins(logits)
    return classes, leads


def _call_roll(
    before: Bundle,
    after: Bundle,
    path: Lineage,
    labels: np.ndarray | None,
    was: np.ndarray,
    now: np.ndarray,
) -> _Roll:
    """A discovered class with no name shares its number with the label that suits it best."""
    early = np.array(path.names(before.classes), dtype=object)
    late = np.array(after.classes, dtype=object)
    found = np.isin(before.classes, before.history.unnamed)
    if path.rivals:
        early[found] += " (before)"
    names = list(dict.fromkeys([*late, *early]))
    matched: dict[str, str] = {}
    if labels is not None:
        labels = in_spelling_of(names, labels)
        present = set(labels)
        unnamed = {*after.history.unnamed, *(set(early[found]) - set(late))} - present
        decisions = [late[now], early[was]]
        for group in [[one] for one in decisions] if path.rivals else [decisions]:
            truth = np.tile(labels, len(group))
            matched |= match_outputs(np.concatenate(group), truth, unnamed, present - set(names))
        names += sorted(present - set(names))
    meanings = pd.Series([matched.get(name, name) for name in names], index=names)
    numbers = pd.Series(pd.factorize(meanings)[0], index=names)
    shown = np.array(meanings.drop_duplicates().index, dtype=object)
    return _Roll(
        shown,
        numbers.loc[early].to_numpy(),
        numbers.loc[late].to_numpy(),
        None if labels is None else numbers.loc[labels].to_numpy(),
        path.support(list(shown)),
        matched,
    )


def _accuracy(correct: np.ndarray, tally: Tally) -> Accuracy:
    return Accuracy(float(correct.sum() / tally.records.sum()), balanced(correct, tally.records))


def _totals(tally: Tally, classes: np.ndarray | slice = slice(None)) -> list[int]:
    """The records of these classes, and how many of them changed, were harmed and were helped."""
    counts = tally.records, tally.changed, tally.harmed, tally.helped
    return [int(each[classes].sum()) for each in counts]


def _groups(roll: _Roll, tally: Tally) -> tuple[SupportGroup, ...]:
    return tuple(_group(name, roll, tally) for name in GROUPS if name in roll.groups)


def _group(name: str, roll: _Roll, tally: Tally) -> SupportGroup:
    classes = tuple(roll.names[roll.groups == name])
    records, changed, harmed, helped = _totals(tally, roll.groups == name)
    if roll.truth is None:
        return SupportGroup(name, classes, records, changed, None, None, None, None)
    harm, bound = (harmed / records, upper_bound(harmed, records)) if records else (None, None)
    return SupportGroup(name, classes, records, changed, harmed, helped, harm, bound)


def _by_class(
    roll: _Roll, tally: Tally, was: np.ndarray, now: np.ndarray, moved: np.ndarray
) -> pd.DataFrame:
    columns = {
        "group": roll.groups,
        "support": roll.support,
        "displacement": moved,
        "records": tally.records,
        "lost": np.bincount(was[was != now], minlength=len(roll.names)),
        "gained": np.bincount(now[was != now], minlength=len(roll.names)),
    }
    if roll.truth is not None:
        records = np.where(tally.records > 0, tally.records, np.nan)
        columns |= {
            "harmed": tally.harmed,
            "helped": tally.helped,
            "accuracy_before": tally.correct / records,
            "accuracy_after": tally.correct_after / records,
        }
    return pd.DataFrame(columns, index=pd.Index(roll.names, name="class"))


def _flips(
    table: Table,
    roll: _Roll,
    was: np.ndarray,
    now: np.ndarray,
    margin: np.ndarray,
    moved: np.ndarray,
) -> pd.DataFrame:
    rows = np.flatnonzero(was != now)
    own, was, now = roll.counted_under(was)[rows], was[rows], now[rows]
    columns = {"row": table.rows[rows], "before": roll.names[was], "after": roll.names[now]}
    if table.labels is not None:
        outcomes = np.array(["still wrong", "harmed", "helped"], dtype=object)
        columns |= {
            "label": table.labels[rows],
            "outcome": outcomes[(was == own) + 2 * (now == own)],
        }
    columns |= {
        "group": roll.groups[own],
        "support": roll.support[own],
        "displacement_before": moved[was],
        "displacement_after": moved[now],
        "margin": margin[rows],
    }
    return beside_identifiers(table.take(rows), columns)


def _transfers(flips: pd.DataFrame, labelled: bool) -> pd.DataFrame:
    counts = flips[["before", "after"]].assign(records=1)
    if labelled:
        counts = counts.assign(harmed=flips.outcome == "harmed", helped=flips.outcome == "helped")
    totals = counts.groupby(["before", "after"], as_index=False).sum()
    return totals.sort_values("records", ascending=False, kind="stable", ignore_index=True)


def _finding(tally: Tally, labelled: bool) -> str:
    records, changed, harmed, helped = _totals(tally)
    if not changed:
        return f"No decision changed in {counted(records, 'record')}."
    opening = f"{changed:,} of {counted(records, 'decision')} changed"
    if not labelled:
        return f"{opening}. Without labels, nothing says whether for better or worse."
    return (
        f"{opening}: {helped:,} from incorrect to correct, {harmed:,} from correct to incorrect, "
        f"and {changed - helped - harmed:,} from one wrong class to another."
    )


def _doubts(table: str, path: Lineage, roll: _Roll, tally: Tally) -> list[str]:
    doubts = []
    if path.undone and not path.done:
        doubts.append("The first bundle was made from the second. Did you mean the other order?")
    if roll.truth is None:
        return doubts
    known = np.isin(np.arange(len(roll.names)), [*roll.before, *roll.after])
    if not known.all():
        doubts.append(
            f"{table}: neither bundle has a class for {listing(roll.names[~known])}, so those "
            "records are incorrect both before and after."
        )
    if untested := list(roll.names[roll.before][tally.records[roll.before] == 0]):
        doubts.append(f"{table} has no record of {listing(untested)}, so harm there goes unseen.")
    return doubts
