"""Looking at a pool: what it holds, where its site lies, and what to ask. Nothing is trained."""

from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.activity import doing
from latejoin_core.models.centres import Gaussians
from latejoin_core.names import counted, quoted
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.tables import Table
from onboarding.discovery.drift import drift_doubt, sign_of_shift, site_distance
from onboarding.discovery.outcome import (
    Discovery,
    Dispute,
    from_labels,
    group_names,
    is_known,
    left_undecided,
)
from onboarding.discovery.questions import choose_questions
from onboarding.discovery.returning import held_to_the_site
from onboarding.expansion.alignment import align
from onboarding.methods import onboarder_of
from onboarding.personal.labelled import Labelled
from onboarding.personal.reference import meeting_the_experts, reference_records
from onboarding.review.evidence import Evidence
from onboarding.units import unit_warnings


@dataclass(frozen=True, eq=False)
class Findings:
    evidence: Evidence  # of the pool alone
    unaligned: Predictor  # what the groups are to be added to
    inputs: np.ndarray  # the pool's usable records, then any reference records that joined them
    found: Discovery  # of those
    reference: np.ndarray  # the class of each reference record
    warnings: list[str]
    doubts: list[str]  # the warnings that stay with a bundle
    settled: bool  # whether labels of known conditions were given, and leave no doubt

    @property
    def summary(self) -> str:
        """What is undecided comes first, since it asks something of the reader."""
        evidence, records = self.evidence, counted(len(self.evidence.pool), "record")
        sentences = []
        if undecided := [
            len(each.members) for each in evidence.verdicts if each.kind == "undecided"
        ]:
            sentences.append(
                f"{counted(len(undecided), 'group')} ({counted(sum(undecided), 'record')}) "
                "undecided: known or new, only a label can tell."
            )
        if evidence.aligned:
            sentences.append(self._alignment)
        if not evidence.groups:
            return " ".join([*sentences, f"No new condition in {records}: {self.found.reason}."])
        grouped = np.count_nonzero(evidence.labels >= len(evidence.model.classes))
        new = f"{counted(len(evidence.groups), 'new condition')} in {grouped:,} of {records}."
        return " ".join([*sentences, new])

    @property
    def _alignment(self) -> str:
        if len(self.reference):
            verb = "Aligned" if Gaussians in self.unaligned.parts else "Recalibrated the screen"
            return f"{verb} with {len(self.reference)} reference records."
        if self.found.shift and (seen := int(self.found.shift.seen.sum())):
            return f"Aligned {counted(seen, 'known condition')} with this site."
        return "Moved the known conditions by this site's likely offset."


def examine(before: Predictor, pool: Table, reference: Table | None, returning: bool) -> Findings:
    """`pool` has a usable record. Reference records count as more labelled ones.

    `returning` says that the model is already aligned with this site.
    """
    usable, model = pool.take(pool.usable), before
    extra = Labelled(np.empty((0, len(model.features))), np.empty(0, dtype=int))
    known, warnings = (extra, []) if reference is None else reference_records(model, reference)
    if isinstance(model.screen, Gaussians):
        extra = known
    elif reference is not None:
        model = meeting_the_experts(model, known)
    inputs, count = model.inputs(usable.values), len(usable)
    given = from_labels(model, np.full(count, "") if usable.labels is None else usable.labels)
    if len(extra.labels):
        inputs = np.vstack([inputs, extra.inputs])
        given = replace(given, labels=np.append(given.labels, extra.labels))

    doing("screening and grouping")
    found = onboarder_of(model).discover(model, inputs, given)
    if returning and isinstance(model.screen, Gaussians):
        found = held_to_the_site(model, inputs, given.labels, found)
    units = unit_warnings(model, usable.values)
    found, lone = _without_unproven(model, inputs, usable.recordings, found, bool(units))
    aligned = align(model, model, inputs, found.labels, found.shift) if found.shift else model
    sign = found.sign or (sign_of_shift(model, inputs, given.labels) if model is before else "")
    doubt = drift_doubt(model, sign, given.labels, found, inputs)
    verdicts = found.verdicts(len(model.classes))
    doing("choosing questions")
    random = stream(model.settings.seed, "questions")
    evidence = Evidence(
        before,
        aligned,
        pool,
        inputs[:count],
        found.labels[:count],
        group_names(model, found),
        tuple(
            replace(each, members=each.members[each.members < count])
            for each in verdicts
            if each.members[0] < count
        ),
        tuple(choose_questions(aligned, inputs, found, given.labels >= 0, random)),
        tuple(each for each in found.disputes if each.record < count),
        site_distance(model, inputs, found, sign),
    )
    drift = [doubt] if doubt else []
    disputed = [_disputed(evidence, each) for each in found.disputes]
    warnings, doubts = [*units, *found.warnings, *lone, *warnings, *disputed, *drift], units + drift
    vouched = len(known.labels) or is_known(given.labels, len(model.classes)).any()
    settled = bool(vouched and not doubts)
    return Findings(evidence, model, inputs, found, known.labels, warnings, doubts, settled)


def _without_unproven(
    model: Predictor, inputs: np.ndarray, recordings: np.ndarray, found: Discovery, misread: bool
) -> tuple[Discovery, list[str]]:
    """Groups that nobody named or asked for stay undecided if something else explains them.

    A `misread` column makes everything look new, and windows of one recording are alike whatever
    the condition.
    """
    known, likeliest, warnings = len(model.classes), {}, []
    for group, name in enumerate(found.names if model.settings.groups is None else (), known):
        members = np.flatnonzero(found.labels[: len(recordings)] == group)
        sources = len(np.unique(recordings[members]))
        few = sources < min(model.settings.min_group_records, len(members))
        if name is None and (few or misread):
            likeliest[group] = int(model.logits(inputs[members]).sum(axis=0).argmax())
        if name is None and few:
            warnings.append(
                f"A group looks new, but its {len(members):,} records are windows of only "
                f"{counted(sources, 'recording')}. Label one, or record more."
            )
    return left_undecided(found, known, likeliest), warnings


def _disputed(evidence: Evidence, dispute: Dispute) -> str:
    subject = "A reference record"
    if dispute.record < len(evidence.rows):
        subject = f"The record {evidence.pool.record_names(evidence.rows[[dispute.record]])[0]}"
    likelier = evidence.name(dispute.likelier)
    return (
        f"{subject} is labelled {quoted(evidence.name(dispute.given))}, but looks like "
        f"{quoted(likelier) if likelier else 'another condition'}. Check that answer: it was "
        f"{'set aside' if dispute.overruled else 'followed'}."
    )
