"""One default for every pool: the federation and the pool say which search suits the site."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.names import counted
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.adaptive import discover_adaptively
from onboarding.discovery.answers import heed_labels
from onboarding.discovery.drift import sign_of_shift
from onboarding.discovery.mild_shift import sign_of_mild_shift
from onboarding.discovery.outcome import UNASSIGNED, Discovery, Verdict, is_known, left_undecided
from onboarding.discovery.sampling import stuck_copies
from onboarding.discovery.shifted import discover_shifted, follow_labels

SITE_SCALING = (
    "The pool was scaled by its own statistics, which new conditions skew, so known conditions "
    "may look new. Federate with scaling = 'pooled' unless the sites' units differ."
)


def discover(model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
    """`given` holds an engineer's labels, if any."""
    settings, blank = model.settings, given.labels < 0
    copies = stuck_copies(inputs) & blank if blank.any() else blank
    rows = np.flatnonzero(~copies)
    shifted = Gaussians in model.parts and bool(
        SiteVariation in model.parts or sign_of_shift(model, inputs, given.labels, rows)
    )
    if settings.groups is None and not blank.any():
        return follow_labels(model, inputs, given) if shifted else given
    free, least = int(np.sum(blank & ~copies)), settings.min_group_records
    _check_count(settings.groups, len(given.names), free, least)
    in_place = cache(partial(_in_place, model, inputs, given, copies))  # either route may need it
    if shifted and len(rows) >= least:
        found = _at_a_shifted_site(model, inputs, given, rows, in_place)
    else:
        found = in_place()
        if sign := sign_of_mild_shift(model, inputs, found, rows):
            found = replace(_at_a_shifted_site(model, inputs, given, rows, in_place), sign=sign)
    warnings = _stuck_warning(copies) + ((SITE_SCALING,) if settings.scaling == "site" else ())
    return replace(found, warnings=warnings + found.warnings)


def _in_place(
    model: Predictor, inputs: np.ndarray, given: Discovery, copies: np.ndarray
) -> Discovery:
    random = stream(model.settings.seed, "discover")
    found = discover_adaptively(model, inputs, given, copies, random)
    return heed_labels(model, inputs, given.labels, found) if Gaussians in model.parts else found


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


def _held_back(found: Discovery, known: int, resembling: list[Verdict]) -> Discovery:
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
