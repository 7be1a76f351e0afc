"""Onboarding a late site: screen its pool, group what is unfamiliar, and expand the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import JsonValue

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.models.network import Network
from latejoin_core.models.parts import Classifier
from latejoin_core.names import counted
from latejoin_core.predictor import Predictor
from latejoin_core.settings import Settings, dashed
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from onboarding.discovery.drift import drift_warnings
from onboarding.discovery.groups import Group, describe_group
from onboarding.discovery.outcome import from_labels, group_names
from onboarding.expansion.memory import Memory, training_rows
from onboarding.methods import onboarder_of
from onboarding.personal.reference import Alignment, align
from onboarding.review.evidence import Evidence
from onboarding.review.sheet import forgotten_labels, review_sheet

SITE_SETTINGS = (
    *("seed", "quantile", "batch_size", "learning_rate", "min_class_records"),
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
    memory: str | None  # the configuration that expanded the network, if one did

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
    aligned = None if reference is None else align(model, reference)
    model = aligned.model if aligned else model

    inputs = model.inputs(usable.values)
    given = from_labels(model, np.full(len(usable), "") if usable.labels is None else usable.labels)
    found = onboarder.discover(model, inputs, given)
    evidence = Evidence(model, pool, inputs, found.labels, group_names(model, found))
    finding = _finding(evidence, found.reason, aligned)
    warnings = [*pool.warnings, *forgotten_labels(pool), *found.warnings]
    warnings += aligned.warnings if aligned else drift_warnings(model, inputs, usable.labels, found)
    moved = model.settings.quantile != base.model.settings.quantile
    switched = model.settings.classifier not in (None, model.classifier_kind)
    if not (evidence.groups or aligned or moved or switched):
        return Onboarding(base, finding, [], warnings, evidence, None)

    configuration = configuration if evidence.groups else None
    grown = _grown(evidence) if evidence.groups else model if aligned else base.model
    if classifier and (evidence.groups or switched):
        grown = grown.deciding_by(classifier)
    named = list(enumerate(zip(evidence.groups, found.stability, strict=True), len(model.classes)))
    # This site's seed and retention policy are its own, and must not bind the next site.
    handed_on = base.model.settings.updated({"quantile": model.settings.quantile})
    bundle = base.changed(
        replace(grown, settings=handed_on),
        "onboard",
        finding,
        added=evidence.groups,
        unnamed=tuple(name for name in evidence.groups if name not in found.names),
        details=_details(evidence, configuration, aligned),
        site_private=bool(aligned) or _reveals_a_record(evidence, usable),
    )
    described = [
        describe_group(model, usable, inputs, found.labels, label, name, stability)
        for label, (name, stability) in named
    ]
    trained_with = configuration.name if configuration else None
    return Onboarding(bundle, finding, described, warnings, evidence, trained_with)


def _finding(evidence: Evidence, reason: str, aligned: Alignment | None) -> str:
    opening = f"Aligned with {aligned.support.sum()} reference records. " if aligned else ""
    records = counted(len(evidence.pool), "record")
    if not evidence.groups:
        return f"{opening}No new condition in {records}: {reason}."
    grouped = np.count_nonzero(evidence.labels >= len(evidence.model.classes))
    return f"{opening}{counted(len(evidence.groups), 'new condition')} in {grouped:,} of {records}."


def _grown(evidence: Evidence) -> Predictor:
    model, names = evidence.model, evidence.groups
    if len(model.classes) + len(names) > MAX_CLASSES:
        raise InputError(
            f"{len(names)} new classes would take the model past its limit of {MAX_CLASSES}. "
            "Check the label column, or onboard fewer conditions."
        )
    return onboarder_of(model).expand(model, evidence.inputs, evidence.labels, names)


def _chosen_classifier(model: Predictor) -> type[Classifier] | None:
    """The one that the settings ask for. Naming a memory asks for the network that it trains."""
    name = model.settings.classifier or (model.settings.memory and Network.kind)
    held = {each.kind: each for each in model.method.classifiers if each in model.parts}
    if name and name not in held:
        raise InputError(f"This bundle has no classifier {name!r}. Choose from {', '.join(held)}.")
    return held.get(name or "")


def _details(
    evidence: Evidence, memory: Memory | None, aligned: Alignment | None
) -> dict[str, JsonValue]:
    """What the bundle's history keeps of this onboarding."""
    model, labels = evidence.model, evidence.labels
    classes = model.classes + evidence.groups
    support = np.bincount(labels[labels >= 0], minlength=len(classes))
    support[: len(model.classes)] += aligned.support if aligned else 0
    return {
        "memory": memory.name if memory else None,
        "records": len(evidence.pool),
        "support": dict(zip(classes, support.tolist(), strict=True)),
        "rehearsed": len(training_rows(model, memory, labels)[1]),
        "settings": {name: getattr(model.settings, name) for name in SITE_SETTINGS},
    }


def _reveals_a_record(evidence: Evidence, usable: Table) -> bool:
    """Whether some new class has so few distinct records that its mean is as good as one."""
    known, least = len(evidence.model.classes), evidence.model.settings.min_class_records
    return not all(
        has_distinct(usable.values, np.flatnonzero(evidence.labels == label), least)
        for label in range(known, known + len(evidence.groups))
    )


def _with_site_settings(model: Predictor, settings: Mapping[str, object]) -> Predictor:
    changed = replace(model, settings=model.settings.updated(settings))
    for name, value in changed.settings:
        if name not in SITE_SETTINGS and value != getattr(model.settings, name):
            raise InputError(
                f"The setting {dashed(name)} was fixed by the federation. Leave it out."
            )
    return changed
