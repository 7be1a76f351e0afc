"""Onboarding a late site: screen its pool, group what is unfamiliar, and expand the model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd
from pydantic import JsonValue

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.models.model import Model
from latejoin_core.names import counted
from latejoin_core.randomness import stream
from latejoin_core.settings import Settings, dashed
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from onboarding.discovery.adaptive import discover_adaptively
from onboarding.discovery.density import discover_by_density
from onboarding.discovery.drift import drift_warnings
from onboarding.discovery.groups import Group, describe_group
from onboarding.discovery.outcome import Discovery, from_labels, group_names
from onboarding.expansion.expanding import expand
from onboarding.expansion.memory import Memory, choose_memory, training_rows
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
    base: Bundle,
    pool: Table,
    *,
    reference: Table | None = None,
    memory: str | None = None,
    groups: int | None = None,
    **settings: object,
) -> Onboarding:
    """`pool` has the bundle's features. Its labels replace discovery, or steer it if partial."""
    model = _with_site_settings(base.model, settings)
    configuration = choose_memory(model, memory)
    usable = pool.take(pool.usable)
    if not len(usable):
        raise InputError(f"{pool.name} has no usable record. Check that its cells are filled.")
    if model.settings.scaling == "site":
        model = replace(model, scaler=model.scaler.refitted(usable.values))
    aligned = None if reference is None else align(model, reference)
    model = aligned.model if aligned else model

    inputs = model.scaler.transform(usable.values)
    found = _discover(model, usable, inputs, groups)
    evidence = Evidence(model, pool, inputs, found.labels, group_names(model, found))
    finding = _finding(evidence, found.reason, aligned)
    warnings = [*pool.warnings, *forgotten_labels(pool), *found.warnings]
    warnings += aligned.warnings if aligned else drift_warnings(model, inputs, usable.labels, found)
    if not (evidence.groups or aligned):
        return Onboarding(base, finding, [], warnings, evidence, None)

    configuration = configuration if evidence.groups else None
    grown = _grown(evidence, configuration, network_decides=bool(memory))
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


def _grown(evidence: Evidence, memory: Memory | None, network_decides: bool) -> Model:
    model, names = evidence.model, evidence.groups
    if not names:
        return model
    if len(model.classes) + len(names) > MAX_CLASSES:
        raise InputError(
            f"{len(names)} new classes would take the model past its limit of {MAX_CLASSES}. "
            "Check the label column, or onboard fewer conditions."
        )
    expanded = expand(model, memory, evidence.inputs, evidence.labels, names)
    if network_decides:
        return replace(expanded, decider="network")
    if model.settings.method == "adaptive" and model.gaussians:
        return replace(expanded, decider="gaussians")
    return expanded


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


def _with_site_settings(model: Model, settings: dict[str, object]) -> Model:
    changed = model.with_settings(**settings)
    for name, value in changed.settings:
        if name not in SITE_SETTINGS and value != getattr(model.settings, name):
            raise InputError(
                f"The setting {dashed(name)} was fixed by the federation. Leave it out."
            )
    return changed


def _discover(model: Model, pool: Table, inputs: np.ndarray, count: int | None) -> Discovery:
    given = from_labels(model, np.full(len(pool), "") if pool.labels is None else pool.labels)
    blank, random = given.labels < 0, stream(model.settings.seed, "discover")
    if count is not None and (not isinstance(count, Integral) or count < 0):
        raise InputError(f"The number of groups is a whole number from 0, not {count!r}.")
    if model.settings.method == "adaptive" and (blank.any() or count is not None):
        return discover_adaptively(model, inputs, given, count, random)
    if count is not None:
        raise InputError("DBSCAN, which `paper` groups with, takes no count. Leave --groups out.")
    return discover_by_density(model, inputs, random) if blank.all() else given
