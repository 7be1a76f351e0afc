"""Onboarding a late site: screen its pool, group what is unfamiliar, and expand the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import JsonValue

from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.models.network import Network
from latejoin_core.models.parts import Classifier
from latejoin_core.predictor import Predictor
from latejoin_core.settings import Settings, dashed
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from onboarding.discovery.groups import Group, describe_group
from onboarding.expansion.alignment import align
from onboarding.expansion.deferred import network_holder
from onboarding.expansion.memory import Memory, choose_memory, training_rows
from onboarding.findings import Findings, examine
from onboarding.methods import onboarder_of
from onboarding.review.evidence import Evidence
from onboarding.review.sheet import forgotten_labels, review_sheet

HANDED_ON = {"quantile", "healthy"}
SITE_SETTINGS = (
    *("seed", "quantile", "healthy", "batch_size", "learning_rate", "min_class_records"),
    *Settings.named("onboarding"),
)


@dataclass(frozen=True, eq=False)
class Onboarding:
    """What a late site found. With no group, `bundle` has the classes that it had."""

    bundle: Bundle
    finding: str  # in plain words
    groups: list[Group]
    warnings: list[str]
    _evidence: Evidence = field(repr=False)
    memory: str | None  # how the network learns the groups: now if it decides, or else on request
    undecided: list[Group] = field(default_factory=list)  # neither opened nor matched
    questions: list[int] = field(default_factory=list)  # pool positions, the most useful first

    @property
    def _in_doubt(self) -> bool:
        """Whether this run left something that only labels can settle."""
        changes = self.bundle.history.changes
        return bool(self.undecided or (changes and changes[-1].details.get("doubts")))

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """Each record's group, scores and features. Fill in some of `label`, and onboard it."""
        return review_sheet(self._evidence)


def onboard_table(
    base: Bundle, pool: Table, reference: Table | None = None, settings: Mapping[str, object] = {}
) -> Onboarding:
    """`pool` has the bundle's features. Its labels replace discovery, or steer it if partial."""
    model = _with_site_settings(base.model, settings)
    onboarder = onboarder_of(model)
    configuration, classifier = onboarder.memory(model), _chosen_classifier(model)
    usable = pool.take(pool.usable)
    if not len(usable):
        raise InputError(f"{pool.name} has no usable record. Check that its cells are filled.")
    if model.settings.scaling == "site":
        model = replace(model, scaler=model.scaler.refitted(usable.values))

    findings = examine(model, pool, reference, base.aligned)
    evidence, found = findings.evidence, findings.found
    unchanged = Onboarding(
        base,
        findings.summary,
        _new_groups(findings, usable),
        [*pool.warnings, *forgotten_labels(pool), *findings.warnings],
        evidence,
        None,
        _undecided_groups(evidence, usable),
        [int(evidence.rows[question.record]) for question in evidence.questions],
    )
    # This site's seed and retention policy are its own, and must not bind the next site.
    handed_on = base.model.settings.updated(model.settings.model_dump(include=HANDED_ON))
    moved = handed_on.model_dump() != base.model.settings.model_dump()
    switched = model.settings.classifier not in (None, model.classifier_kind)
    if not (
        evidence.groups
        or evidence.aligned
        or unchanged.undecided
        or findings.doubts
        or moved
        or switched
    ):
        return unchanged

    waiting = replace(network_holder(base), settings=model.settings)
    memory = (configuration or choose_memory(waiting)) if evidence.groups else None
    grown = (
        _grown(findings) if evidence.groups else evidence.model if evidence.aligned else base.model
    )
    if classifier and (evidence.groups or switched):
        grown = grown.deciding_by(classifier)
    bundle = base.changed(
        replace(grown, settings=handed_on),
        "onboard",
        unchanged.finding,
        added=evidence.groups,
        unnamed=tuple(name for name in evidence.groups if name not in found.names),
        details=_details(findings, memory, trained=bool(configuration)),
        site_private=evidence.aligned or _reveals_a_record(findings),
    )
    return replace(unchanged, bundle=bundle, memory=memory.name if memory else None)


def _new_groups(findings: Findings, usable: Table) -> list[Group]:
    evidence = findings.evidence
    named = zip(evidence.groups, findings.found.stability, strict=True)
    return [
        _described(evidence, usable, np.flatnonzero(evidence.labels == label), name, stability)
        for label, (name, stability) in enumerate(named, len(evidence.model.classes))
    ]


def _undecided_groups(evidence: Evidence, usable: Table) -> list[Group]:
    undecided = [each for each in evidence.verdicts if each.kind == "undecided"]
    return [
        _described(evidence, usable, each.members, f"undecided-{number}", None)
        for number, each in enumerate(undecided, 1)
    ]


def _described(
    evidence: Evidence, usable: Table, members: np.ndarray, name: str, stability: float | None
) -> Group:
    model, inputs, labels = evidence.model, evidence.inputs, evidence.labels
    return describe_group(model, usable, inputs, labels, members, name, stability)


def _grown(findings: Findings) -> Predictor:
    model, names, found = findings.unaligned, findings.evidence.groups, findings.found
    if len(model.classes) + len(names) > MAX_CLASSES:
        raise InputError(
            f"{len(names)} new classes would take the model past its limit of {MAX_CLASSES}. "
            "Check the label column, or onboard fewer conditions."
        )
    doing("adding the new conditions")
    grown = onboarder_of(model).expand(model, findings.inputs, found.labels, names)
    return align(model, grown, findings.inputs, found.labels, found.shift) if found.shift else grown


def _chosen_classifier(model: Predictor) -> type[Classifier] | None:
    """The one that the settings ask for. Naming a memory asks for the network that it trains."""
    name = model.settings.classifier or (model.settings.memory and Network.kind)
    held = {each.kind: each for each in model.method.classifiers if each in model.parts}
    if name and name not in held:
        raise InputError(f"This bundle has no classifier {name!r}. Choose from {', '.join(held)}.")
    return held.get(name or "")


def _details(findings: Findings, memory: Memory | None, trained: bool) -> dict[str, JsonValue]:
    """What the bundle's history keeps of this onboarding."""
    evidence = findings.evidence
    model, labels = evidence.model, evidence.labels
    classes = model.classes + evidence.groups
    support = np.bincount(
        np.append(labels[labels >= 0], findings.reference), minlength=len(classes)
    )
    return {
        "memory": memory.name if memory else None,
        "records": len(evidence.pool),
        "support": dict(zip(classes, support.tolist(), strict=True)),
        "rehearsed": len(training_rows(model, memory, findings.found.labels)[1]) if trained else 0,
        "settings": {name: getattr(model.settings, name) for name in SITE_SETTINGS},
        "aligned": evidence.aligned,
        "settles": findings.settled,
        "doubts": list(findings.doubts),
    }


def _reveals_a_record(findings: Findings) -> bool:
    """Whether some new class has so few distinct records that its mean is as good as one."""
    model, found = findings.unaligned, findings.found
    known, least = len(model.classes), model.settings.min_class_records
    return not all(
        has_distinct(findings.inputs, np.flatnonzero(found.labels == label), least)
        for label in range(known, known + len(found.names))
    )


def _with_site_settings(model: Predictor, settings: Mapping[str, object]) -> Predictor:
    changed = replace(model, settings=model.settings.updated(settings))
    for name, value in changed.settings:
        if name not in SITE_SETTINGS and value != getattr(model.settings, name):
            raise InputError(
                f"The setting {dashed(name)} was fixed by the federation. Leave it out."
            )
    return changed
