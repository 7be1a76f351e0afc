"""Onboarding a late site: count its pool once, examine it, build the model, and say what to ask."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES
from latejoin_core.models.network import Network
from latejoin_core.models.parts import ClassifierPart
from latejoin_core.predictor import Predictor, Verdicts
from latejoin_core.settings import Settings, dashed
from latejoin_core.storage.bundle import Bundle, with_healthy_scores
from latejoin_core.storage.provenance import Provenance
from latejoin_core.tables import Table
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.examining import examine
from onboarding.expansion.deferred import asks_for_network, network_holder, with_network
from onboarding.expansion.forgetting import forgetting
from onboarding.expansion.memory import Memory, choose_memory, training_rows
from onboarding.fleet.summarizing import Addition
from onboarding.methods import onboarder_of
from onboarding.repeats import Start, start_of
from onboarding.result import Onboarding, described_groups
from onboarding.review.answers import agreement
from onboarding.review.asking import choose_questions
from onboarding.review.doubts import drift_doubt
from onboarding.review.evidence import Evidence
from onboarding.review.finding import alarms_of, finding_of
from onboarding.review.logbook import unsupported_warnings, with_pool_recorded
from onboarding.review.sheet import forgotten_labels
from onboarding.review.trust import Trust, trust_in
from onboarding.review.words import in_merged_names, named_by_labels
from onboarding.site.healthy_scores import with_own_healthy
from onboarding.site.histories import with_histories

HANDED_ON = {"quantile", "healthy"}  # a site's seed and retention policy must not bind the next
SITE_SETTINGS = (
    *("seed", "quantile", "healthy", "batch_size", "learning_rate", "min_class_records"),
    *Settings.named("onboarding"),
)


def onboard_table(
    base: Bundle,
    pool: Table,
    reference: Table | None = None,
    settings: Mapping[str, object] = {},
    guesses: np.ndarray | None = None,
) -> Onboarding:
    """`pool` has the bundle's features. Its labels replace discovery, or steer it if partial.

    `guesses` are what the question sheets had guessed for its records.
    """
    chosen, pool = _site_settings(base.model.settings, settings), in_merged_names(base, pool)
    usable = pool.take(pool.usable)
    if not len(usable):
        raise InputError(f"{pool.name} has no usable record. Check that its cells are filled.")
    start = start_of(base, usable, reference, chosen.groups)
    parent, renamings = named_by_labels(start.bundle, usable)
    parent = with_network(parent) if asks_for_network(chosen) else parent
    model = _site_model(parent, chosen, usable)
    onboarder = onboarder_of(model)
    configuration, classifier = onboarder.memory(model), _chosen_classifier(model)

    evidence = examine(model, pool, reference, start)
    grown, sources = _learned(parent, start, evidence)
    if classifier and (evidence.groups or chosen.classifier):
        grown = grown.deciding_by(classifier)
    handed_on = parent.model.settings.updated(chosen.model_dump(include=HANDED_ON))
    grown = with_healthy_scores(
        replace(grown, settings=handed_on), parent.history, sources.origin.classes
    )
    if grown.healthy and not start.counted:
        healthy = evidence.records.told & (evidence.records.labels == grown.healthy_place)
        healthy[: len(usable)] &= _is_complete(usable)
        grown = with_own_healthy(grown, evidence.records.inputs[healthy])

    doing("choosing questions")
    said = grown.judge_inputs(evidence.inputs)
    questions = choose_questions(
        grown, evidence.inputs, said, evidence.told, len(model.classes), evidence.found
    )
    trust = trust_in(evidence, said, agreement(base, pool, guesses))
    doubts = [
        *drift_doubt(evidence, grown, said),
        *trust.doubts,
        *forgetting(evidence.model, grown),
    ]
    evidence = replace(
        _as_predicted(evidence, grown, said),
        questions=tuple(questions),
        doubts=[*evidence.doubts, *doubts],
    )
    is_healthy = evidence.labels == grown.healthy_place
    learned = with_histories(grown, usable, is_healthy, evidence.told, start.blank.fingerprint)
    grown = learned.model
    alarms = alarms_of(evidence, grown, said) if grown.healthy else None
    finding = f"{finding_of(evidence, start, alarms, sources)} {learned.finding}".rstrip()
    waiting = replace(network_holder(parent), settings=chosen)
    memory = (configuration or choose_memory(waiting)) if evidence.groups else None

    bundle = parent
    if learned.finding or _changes(parent, start, evidence, grown):
        names = evidence.groups
        history = parent.changed(
            grown,
            "onboard",
            finding,
            added=names,
            unnamed=tuple(name for name in names if name not in evidence.found.names),
            details=_details(evidence, memory, trust),
            support=_support(evidence),
            rehearsed=_rehearsed(evidence, memory) if configuration else 0,
            site_private=True,
        ).history
        history = with_pool_recorded(history, evidence, start.blank.fingerprint, trust)
        bundle = Bundle(grown, history, sources)
    warnings = [*pool.warnings, *forgotten_labels(pool), *renamings, *evidence.warnings]
    warnings += [*learned.warnings, *trust.disputes, *doubts]
    warnings += [*start.warnings, *unsupported_warnings(bundle.history)]
    groups, undecided = described_groups(evidence)
    asked = [int(evidence.rows[question.record]) for question in questions]
    name = memory.name if memory else None
    return Onboarding(
        bundle, finding, groups, warnings, evidence, name, undecided, asked, trust, alarms
    )


def _is_complete(pool: Table) -> np.ndarray:
    """A filled-in cell says nothing of how far healthy records stray."""
    return ~np.isnan(pool.values).any(axis=1)


def _site_settings(shared: Settings, given: Mapping[str, object]) -> Settings:
    chosen = shared.updated(given)
    for name, value in chosen:
        if name not in SITE_SETTINGS and value != getattr(shared, name):
            raise InputError(
                f"The setting {dashed(name)} was fixed by the federation. Leave it out."
            )
    return chosen


def _site_model(bundle: Bundle, settings: Settings, pool: Table) -> Predictor:
    model = replace(bundle.model, settings=settings, preparation=pool.preparation)
    if settings.scaling == "site":
        model = replace(model, scaler=model.scaler.refitted(pool.values))
    return model


def _chosen_classifier(model: Predictor) -> type[ClassifierPart] | None:
    """The one that the settings ask for. Naming a memory asks for the network that it trains."""
    name = model.settings.classifier or (model.settings.memory and Network.kind)
    held = {each.kind: each for each in model.method.classifiers if each in model.parts}
    if name and name not in held:
        raise InputError(f"This bundle has no classifier {name!r}. Choose from {', '.join(held)}.")
    return held.get(name or "")


def _learned(parent: Bundle, start: Start, evidence: Evidence) -> tuple[Predictor, Provenance]:
    """A class that late sites added takes in further records only where a label confirms it."""
    model, names, labels = evidence.model, evidence.groups, evidence.labels
    known, federated = len(model.classes), parent.sources.federated
    if known + len(names) > MAX_CLASSES:
        raise InputError(
            f"{len(names)} new classes would take the model past its limit of {MAX_CLASSES}. "
            "Check the label column, or onboard fewer conditions."
        )
    late = (labels >= federated) & (labels < known)
    unconfirmed = late & ~np.isin(labels, labels[evidence.told])
    labels = np.where((start.repeats & (labels < known)) | unconfirmed, UNASSIGNED, labels)
    if start.counted or not (names or evidence.told.any() or evidence.aligned):
        return model.with_site(evidence.site), parent.sources
    doing("adding what the pool shows")
    pool = Addition(
        start.blank, evidence.inputs, labels, start.hashes, names, evidence.offset, model.settings
    )
    return onboarder_of(model).learn(model, evidence.site, parent.sources, pool)


def _as_predicted(evidence: Evidence, grown: Predictor, said: Verdicts) -> Evidence:
    """For the report: a familiar record that nothing was learned from shows under its class."""
    labels = evidence.records.labels.copy()
    familiar = (said.novelty <= grown.threshold) & (said.groups < 0)
    rows = np.flatnonzero(familiar & (evidence.labels == UNASSIGNED))
    labels[rows] = said.classes[rows]
    for each in evidence.held:
        labels[each.members] = UNASSIGNED
    return replace(evidence, records=replace(evidence.records, labels=labels))


def _changes(parent: Bundle, start: Start, evidence: Evidence, grown: Predictor) -> bool:
    """A pool that the bundle has had before leaves it as it is, unless something else is asked."""
    before = parent.model
    met = start.counted or start.blank.fingerprint in (p.fingerprint for p in parent.history.pools)
    settings = [(m.settings.model_dump(), m.classifier_kind) for m in (before, grown)]
    learned = evidence.groups or evidence.visited or (evidence.aligned and not start.counted)
    relabelled = start.blank.guidance and not start.counted
    remembered = before.preparation != grown.preparation
    return bool(not met or learned or relabelled or remembered or settings[0] != settings[1])


def _support(evidence: Evidence) -> dict[str, int]:
    classes = evidence.model.classes + evidence.groups
    labels = np.append(evidence.labels[evidence.labels >= 0], evidence.references)
    counts = np.bincount(labels, minlength=len(classes))
    return dict(zip(classes, counts.tolist(), strict=True))


def _rehearsed(evidence: Evidence, memory: Memory | None) -> int:
    return len(training_rows(evidence.model, memory, evidence.labels)[1])


def _details(evidence: Evidence, memory: Memory | None, trust: Trust) -> dict[str, JsonValue]:
    """What `inspect --json` shows of this onboarding."""
    return {
        "memory": memory.name if memory else None,
        "records": len(evidence.pool),
        "settings": {name: getattr(evidence.model.settings, name) for name in SITE_SETTINGS},
        "aligned": evidence.aligned,
        "settles": trust.enough and not evidence.doubts,
        "doubts": list(evidence.doubts),
    }
