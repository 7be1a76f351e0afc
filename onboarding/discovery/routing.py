"""One default for every pool: the federation and the pool say which search suits the site."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.names import counted
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.adaptive import BY_CENTRES, BY_EXPERTS, discover_in_place
from onboarding.discovery.answers import heed_labels
from onboarding.discovery.drift import sign_of_shift
from onboarding.discovery.mild_shift import sign_of_mild_shift
from onboarding.discovery.outcome import (
    UNASSIGNED,
    Discovery,
    GroupVerdict,
    is_known,
    left_undecided,
)
from onboarding.discovery.sampling import stuck_copies
from onboarding.discovery.shifted import discover_shifted

SITE_SCALING = (
    "The pool was scaled by its own statistics, which new conditions skew, so known conditions "
    "may look new. Federate with scaling = 'pooled' unless the sites' units differ."
)


def discover_by_experts(model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
    """`given` holds an engineer's labels, if any. With no centres, a site cannot be matched."""
    if (copies := _copies(model, inputs, given)) is None:
        return given
    return _warned(model, discover_in_place(model, inputs, given, copies, BY_EXPERTS), copies)


def discover_by_centres(model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
    if (copies := _copies(model, inputs, given)) is None:
        return given

    @cache
    def in_place() -> Discovery:
        found = discover_in_place(model, inputs, given, copies, BY_CENTRES)
        return heed_labels(model, inputs, given.labels, found)

    rows = np.flatnonzero(~copies)
    shifted = SiteVariation in model.parts or sign_of_shift(model, inputs, given.labels, rows)
    if shifted and len(rows) >= model.settings.min_group_records:
        found = _at_a_shifted_site(model, inputs, given, rows, in_place)
    elif sign := sign_of_mild_shift(model, inputs, found := in_place(), rows):
        found = replace(_at_a_shifted_site(model, inputs, given, rows, in_place), sign=sign)
    return _warned(model, found, copies)


def _copies(model: Predictor, inputs: np.ndarray, given: Discovery) -> np.ndarray | None:
    """Marks a stuck sensor's records. None if the labels leave nothing to search for."""
    settings, blank = model.settings, given.labels < 0
    if settings.groups is None and not blank.any():
        return None
    copies = stuck_copies(inputs) & blank
    free = int(np.sum(blank & ~copies))
    _check_count(settings.groups, len(given.names), free, settings.min_group_records)
    return copies


def _warned(model: Predictor, found: Discovery, copies: np.ndarray) -> Discovery:
    scaling = (SITE_SCALING,) if model.settings.scaling == "site" else ()
    return replace(found, warnings=_stuck_warning(copies) + scaling + found.warnings)


def _at_a_shifted_site(
    model: Predictor,
    inputs: np.ndarray,
    given: Discovery,
    rows: np.ndarray,
    in_place: Callable[[], Discovery],
) -> Discovery:
    """Where the established sites are alike, a pool of only new conditions shows the same signs."""
    known, random = len(model.classes), stream(model.settings.seed, "shifted")
    moved = discover_shifted(model, inputs, given, rows, random)
    vouched = is_known(given.labels, known).any()
    groups, resembling = len(moved.matched), [v for v in moved.matched if v.kind == "known"]
    covering = groups >= known or (2 * groups > known and resembling)
    if SiteVariation in model.parts or vouched or covering:
        return moved
    found = in_place()
    return found if model.settings.groups else _held_back(found, known, resembling)


def _held_back(found: Discovery, known: int, resembling: list[GroupVerdict]) -> Discovery:
    """An unnamed group that could as well be one known class, moved, is left undecided."""
    likeliest = np.full(len(found.labels), UNASSIGNED)
    for verdict in resembling:
        likeliest[verdict.members] = verdict.label
    undecided = {}
    for group, name in enumerate(found.names, known):
        members = np.flatnonzero(found.labels == group)
        label = int(np.bincount(likeliest[members] + 1).argmax()) - 1
        if name is None and label >= 0:
            undecided[group] = label
    return left_undecided(found, known, undecided)


def _stuck_warning(copies: np.ndarray) -> tuple[str, ...]:
    if not copies.any():
        return ()
    return (
        f"{counted(int(copies.sum()), 'record')} only repeat an earlier one exactly, as a stuck "
        "sensor's would, and were left out. Label them if they are a condition of their own.",
    )


def _check_count(count: int | None, named: int, blank: int, least: int) -> None:
    if count is None:
        return
    if count < named:
        raise InputError(
            f"The labels name {named} new conditions. Ask for at least {named} groups."
        )
    if (count - named) * least > blank:
        raise InputError(
            f"A group takes {least} records, so the pool cannot give {count}. Ask for fewer, or "
            "lower min-group-records."
        )
