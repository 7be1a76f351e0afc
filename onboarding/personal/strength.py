"""Choosing λ: what each strength would gain and harm, on records that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latejoin_core.models.gaussian import DRAWS
from latejoin_core.models.network import chunks, softmax
from latejoin_core.predictor import Predictor
from onboarding.personal.flips import GROUPS, support_groups, upper_bound
from onboarding.personal.labelled import Labelled, deal_folds, distinct
from onboarding.personal.moving import (
    SiteSummary,
    gaussians_of,
    logits_by_strength,
    personal_step,
    summarize,
)

EVIDENCE = HELD_OUT, CROSS_VALIDATED, ESTIMATE = "held-out", "cross-validated", "estimate"


@dataclass(frozen=True)
class Harm:
    """The share of a support group's records that go from correct to incorrect."""

    group: str
    classes: tuple[str, ...]
    evidence: str  # HELD_OUT, CROSS_VALIDATED or ESTIMATE
    records: int  # distinct real records of these classes; none stands behind an estimate
    share: float
    bound: float | None  # its upper confidence bound; an estimate has none

    def within(self, most: float) -> bool:
        return (self.share if self.bound is None else self.bound) <= most


@dataclass(frozen=True)
class Candidate:
    """One strength. Its accuracies are balanced over the classes that have real records."""

    strength: float
    accuracy_before: float
    accuracy: float
    harms: tuple[Harm, ...]
    merit: tuple[float, float]  # over all classes: accuracy, then the true class's probability


def strengths_to_try(support: np.ndarray) -> np.ndarray:
    """Zero, then doublings: from where every class follows its records to where none does."""
    least, most = np.log2([support[support > 0].min() / 4, support.max() * 256])
    return np.append(0.0, 2.0 ** np.arange(np.floor(least), np.floor(most) + 1))


def best(candidates: Sequence[Candidate]) -> Candidate:
    """The most helpful; among equals, the one that moves the centres least."""
    return max(candidates, key=lambda one: (*np.round(one.merit, 9), one.strength))


class _Outcomes:
    """Running totals, by true class, of what each strength does to some records."""

    def __init__(self, model: Predictor, strengths: np.ndarray, shared_offset: bool) -> None:
        self.model, self.strengths, self.shared_offset = model, strengths, shared_offset
        self.records, self.correct_before = np.zeros((2, len(model.classes)))
        totals = np.zeros((3, len(strengths), len(model.classes)))
        self.correct, self.harmed, self.probability = totals

    def add(self, local: SiteSummary, records: Labelled, rows: np.ndarray) -> None:
        """Judge these rows, none of which is among the records behind `local`."""
        if not len(rows):
            return
        step = personal_step(self.model, local, self.shared_offset)
        for part in chunks(len(rows)):
            inputs, truth = records.inputs[rows[part]], records.labels[rows[part]]
            was = self.model.logits(inputs).argmax(axis=1) == truth
            np.add.at(self.records, truth, 1)
            np.add.at(self.correct_before, truth[was], 1)
            tried = logits_by_strength(self.model, inputs, step, self.strengths)
            for place, logits in enumerate(tried):
                now = logits.argmax(axis=1) == truth
                np.add.at(self.correct[place], truth[now], 1)
                np.add.at(self.harmed[place], truth[was & ~now], 1)
                own = softmax(logits)[np.arange(len(truth)), truth]
                np.add.at(self.probability[place], truth, own)


def try_strengths(
    model: Predictor,
    site: Labelled,
    held_out: Labelled | None,
    strengths: np.ndarray,
    shared_offset: bool,
    random: np.random.Generator,
) -> list[Candidate]:
    """Each class is judged on held-out records, or else cross-validated, or else on draws."""
    local = summarize(model, site.inputs, site.labels)
    trials = {name: _Outcomes(model, strengths, shared_offset) for name in EVIDENCE}
    as_if_absent = _Outcomes(model, strengths, shared_offset)
    kinds, firsts = distinct(site.inputs)
    if held_out:
        trials[HELD_OUT].add(local, held_out, distinct(held_out.inputs)[1])
    unjudged = trials[HELD_OUT].records == 0

    together = kinds if site.recordings is None else site.recordings
    _, leaders, places = np.unique(together, return_index=True, return_inverse=True)
    folds = deal_folds(site.labels[leaders], random)[places]
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        rest = local.without(summarize(model, site.inputs, site.labels, rows))
        judged = firsts[(folds[firsts] == fold) & unjudged[site.labels[firsts]]]
        trials[CROSS_VALIDATED].add(rest, site, judged)

    absent = np.flatnonzero(unjudged & (trials[CROSS_VALIDATED].records == 0))
    for label in absent.tolist():
        labels = np.full(DRAWS, label)
        drawn = Labelled(gaussians_of(model).spaces[0].draws(labels, random), labels)
        trials[ESTIMATE].add(local, drawn, np.arange(DRAWS))
    support = local.means.support
    for label in np.flatnonzero(support).tolist() if len(absent) else ():
        own = summarize(model, site.inputs, site.labels, np.flatnonzero(site.labels == label))
        as_if_absent.add(local.without(own), site, firsts[site.labels[firsts] == label])
    return [_candidate(place, support, trials, as_if_absent) for place in range(len(strengths))]


def _candidate(
    place: int, support: np.ndarray, trials: dict[str, _Outcomes], as_if_absent: _Outcomes
) -> Candidate:
    every, model = trials.values(), as_if_absent.model
    records = np.sum([trial.records for trial in every], axis=0)
    before = np.sum([trial.correct_before for trial in every], axis=0) / records
    after = np.sum([trial.correct[place] for trial in every], axis=0) / records
    probability = np.sum([trial.probability[place] for trial in every], axis=0) / records
    harms, groups = [], support_groups(support)
    for group in GROUPS:
        for evidence, trial in trials.items():
            members = (groups == group) & (trial.records > 0)
            if not members.any():
                continue
            names = tuple(model.classes[label] for label in np.flatnonzero(members))
            count, harmed = (int(n[members].sum()) for n in (trial.records, trial.harmed[place]))
            if evidence == ESTIMATE:
                # Draws know nothing of the site's shift, so alone they would promise too little.
                seen = as_if_absent.records > 0
                left_out = np.mean(as_if_absent.harmed[place, seen] / as_if_absent.records[seen])
                harms.append(
                    Harm(group, names, evidence, 0, max(harmed / count, float(left_out)), None)
                )
            else:
                bound = upper_bound(harmed, count)
                harms.append(Harm(group, names, evidence, count, harmed / count, bound))
    real = trials[ESTIMATE].records == 0
    return Candidate(
        float(as_if_absent.strengths[place]),
        float(before[real].mean()),
        float(after[real].mean()),
        tuple(harms),
        (after.mean(), probability.mean()),
    )
