"""Looking at a pool: what it holds, and what that shows of its site. Nothing is trained."""

from dataclasses import replace

import numpy as np

from latejoin_core.activity import doing
from latejoin_core.names import counted, quoted
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table
from onboarding.discovery.drift import drift_doubt, sign_of_shift, site_distance
from onboarding.discovery.outcome import (
    UNASSIGNED,
    Discovery,
    Dispute,
    from_labels,
    group_names,
    left_undecided,
    without_groups,
)
from onboarding.methods import onboarder_of
from onboarding.personal.labelled import Labelled
from onboarding.personal.reference import reference_records
from onboarding.repeats import Start, labelled_before
from onboarding.review.evidence import Evidence
from onboarding.site.building import with_site
from onboarding.site.fitting import Shown
from onboarding.units import unit_warnings

VOUCHING = 3  # records for each look: more than one stray, and too few to outvote a person
TYPICAL = 1.5  # times a look's typical squared distance; further out may be another condition
FEWEST_CLAIMED = 0.05  # of a pool that is from the site that the layer was fitted to
FOREIGN = (
    "Almost no record looks like those that this bundle was fitted to. If the bundle is another "
    "site's, start from the one that its --share wrote. If this is a new load or speed, answer "
    "the questions."
)


def examine(before: Predictor, pool: Table, reference: Table | None, start: Start) -> Evidence:
    """`pool` has a usable record. Reference records count as more labelled ones."""
    usable, onboarder, known = pool.take(pool.usable), onboarder_of(before), len(before.classes)
    model, extra = before, Labelled(np.empty((0, len(before.features))), np.empty(0, dtype=int))
    references, warnings = extra, list[str]()
    if reference is not None:
        references, warnings = reference_records(before, reference)
        model, extra = onboarder.with_reference(before, references)
    inputs, count = model.inputs(usable.values), len(usable)
    if len(extra.labels):
        inputs = np.vstack([inputs, extra.inputs])
    given = from_labels(model, np.full(count, "") if usable.labels is None else usable.labels)
    given = replace(given, labels=np.append(given.labels, extra.labels))
    blank = given.labels < 0
    if not (blank.all() or start.counted):  # what labels show takes the place of earlier guesses
        model = with_site(model, model.site.without_guesses())
    recordings = np.append(usable.recordings, count + np.arange(len(extra.labels)))

    doing("screening and grouping")
    vouched, foreign = _vouched(model, inputs, given.labels)
    found = onboarder.discover(model.fleet, inputs, replace(given, labels=vouched))
    insisted = np.zeros(len(inputs), dtype=bool)
    insisted[:count] = usable.insisted is not None and usable.insisted
    found = _insisting(found, given.labels, insisted)
    units = unit_warnings(model, usable.values)
    found, lone = _without_unproven(model, inputs, usable.recordings, found, bool(units))
    if start.counted:
        groups = range(known, known + len(found.names))
        found = without_groups(found, known, dict.fromkeys(groups, UNASSIGNED))

    doing("fitting the site")
    told = ~blank & (found.labels == given.labels)
    shown, undecided = _shown(model, found, told, foreign or not model.site.visits)
    shown[:count][start.repeats & ~told[:count] & (shown[:count] < known)] = UNASSIGNED
    records = Shown(inputs, shown, told, recordings, undecided)
    site, labels, earlier = model.site, records.labels.copy(), len(model.site.visits)
    if start.blank.fingerprint not in (visit.fingerprint for visit in site.visits):
        fresh = (shown >= known) | ~np.pad(labelled_before(start, usable), (0, len(extra.labels)))
        unseen = records if fresh.all() else records.take(fresh)  # a copy of the pool is large
        site, labels[fresh] = onboarder.fit(model, unseen, start.blank.fingerprint)
    fitted = with_site(model, site.regrouped([[place] for place in range(known)], model.parts))
    found = replace(
        found, labels=np.where(((shown >= 0) | (labels >= 0)) & ~undecided, labels, found.labels)
    )

    sign = found.sign or (
        sign_of_shift(model.fleet, inputs, vouched) if model.scaler is before.scaler else None
    )
    doubts = [*units, *drift_doubt(fitted, sign, vouched, found, inputs)]
    evidence = Evidence(
        before=before,
        model=fitted,
        site=site,
        pool=pool,
        records=replace(records, labels=found.labels),
        given=given.labels[:count],
        found=found,
        groups=group_names(model, found),
        references=references.labels,
        distance=site_distance(fitted, inputs, found, sign),
        visited=len(site.visits) > earlier,
        foreign=foreign,
        doubts=doubts,
    )
    disputed = [_disputed(evidence, each) for each in found.disputes]
    cautions = [*found.warnings, *lone, *warnings, *[FOREIGN] * foreign, *disputed]
    return replace(evidence, warnings=[*units, *cautions, *doubts[len(units) :]])


def _vouched(model: Predictor, inputs: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, bool]:
    """The labels, and those that the site's looks give their surest records, which is all that a
    search needs to know of the site. Also whether the pool seems to be another site's.
    """
    if not model.layer:
        return given, False
    looks, ratios, leads = model.layer.claims(inputs)
    claimed, labels = (leads > 0) & (model.novelty(inputs) <= model.threshold), given.copy()
    for look in np.unique(looks[claimed & ~model.site.looks.guessed[looks]]):
        own = np.flatnonzero(claimed & (looks == look) & (given < 0) & (ratios < TYPICAL))
        labels[own[np.argsort(ratios[own])[:VOUCHING]]] = model.site.looks.classes[look]
    plenty = len(inputs) * FEWEST_CLAIMED >= 1
    return labels, bool(model.layer.differs and plenty and claimed.mean() < FEWEST_CLAIMED)


def _insisting(found: Discovery, given: np.ndarray, insisted: np.ndarray) -> Discovery:
    """Only a person's label can be disputed, and not one that they insist on."""
    disputes = [each for each in found.disputes if given[each.record] >= 0]
    return replace(
        found,
        labels=np.where(insisted & (given >= 0), given, found.labels),
        disputes=tuple(each for each in disputes if not insisted[each.record]),
    )


def _shown(
    model: Predictor, found: Discovery, told: np.ndarray, guessing: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The class of each record that starts a look, and whether its group is undecided.

    Those of a new class do, and those of a labelled one. Where groups had to be matched, a label
    is surer than its group, and starts a look alone. A site that has shown nothing yet is better
    served by `guessing` that each other group is the known class which it matches best.
    """
    matched = [each for each in found.matched if each.probability is not None]
    labelled = np.isin(found.labels, found.labels[told])
    shown = np.where(labelled, told | (not matched), found.labels >= len(model.classes))
    labels, undecided = np.where(shown, found.labels, UNASSIGNED), np.zeros(len(told), dtype=bool)
    for verdict in matched if guessing else ():
        if verdict.kind != "new" and verdict.label not in found.labels[told]:
            rows = verdict.members[labels[verdict.members] < 0]
            labels[rows], undecided[rows] = verdict.label, verdict.kind == "undecided"
    return labels, undecided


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
