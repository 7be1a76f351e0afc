"""One default for every pool: search with the known classes in place, unless they are not."""

from dataclasses import replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.displacement import FEWEST_RECORDS, displaced, is_most, summed_variance
from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.moments import class_means
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.names import counted
from latejoin_core.predictor import Predictor
from onboarding.discovery.adaptive import BY_CENTRES, BY_EXPERTS, discover_in_place
from onboarding.discovery.outcome import Discovery, is_known, without_groups
from onboarding.discovery.sampling import stuck_copies, thinned
from onboarding.discovery.shifted import discover_shifted
from onboarding.site.fitting import PoolRecords
from onboarding.site.spreading import spread

FEWEST_TYPICAL = 0.15  # of the records left with the known classes; half of familiar ones are


def discover_by_experts(model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
    """`given` holds an engineer's labels, if any."""
    copies = _copies(model, inputs, given)
    found = given
    if _needs_search(model, given):
        found = discover_in_place(model, inputs, given, copies, BY_EXPERTS)
    if scores_differ(model, inputs[~copies], found.labels[~copies]):
        found = replace(found, differs=True, unproven=found.unnamed(len(model.classes)))
    return _warned(model, found, copies)


def discover_by_centres(
    model: Predictor, pool: PoolRecords, given: Discovery, search: bool
) -> Discovery:
    """Without `search`, no group is looked for at a site that differs, and none is resampled."""
    inputs = pool.inputs
    copies = _copies(model, inputs, given)
    if SiteVariation not in model.parts:
        home = model.fleet if model.site_centres else model.with_healthy(None)
        found = given
        if _needs_search(model, given):
            found = discover_in_place(
                home, inputs, given, copies, BY_CENTRES, with_stability=search
            )
            found = _named_by_known_labels(home, inputs, given.labels, found)
        if not _centres_differ(home, inputs, found, np.flatnonzero(~copies)):
            return _warned(model, found, copies)
        if not (pool.told.any() or model.site_centres):  # nothing says how far a class may move
            found = replace(found, differs=True, unproven=found.unnamed(len(model.classes)))
            return _warned(model, found, copies)
    labels = spread(model, pool) if pool.told.any() and not pool.told.all() else given.labels
    found = replace(given, labels=labels, differs=True)
    if search and _needs_search(model, given):
        found = discover_shifted(model, inputs, given.labels, found, np.flatnonzero(~copies))
    return _warned(model, found, copies)


def _centres_differ(
    model: Predictor, inputs: np.ndarray, found: Discovery, rows: np.ndarray
) -> bool:
    """Unless the pool shows known classes, and most of them in place.

    A class that the pool lacks may be one of its groups, moved. So such groups count as displaced
    classes, if they also hold most of the records.
    """
    space, known = model.metric or model.fleet_metric, len(model.classes)
    rows, labels = thinned(rows, model.settings.seed), found.labels
    groups = labels[rows][np.isin(labels[rows], found.unnamed(known))]
    rows = rows[labels[rows] < known]
    nearest = model.logits(inputs[rows]).argmax(axis=1)
    classes = np.where(labels[rows] >= 0, labels[rows], nearest)
    places, own, counts = np.unique(classes, return_inverse=True, return_counts=True)
    shown = int(np.sum(counts >= FEWEST_RECORDS))
    if not shown:
        return True
    means = class_means(inputs[rows], own, len(places))
    variances = np.array([summed_variance(space, inputs[rows[classes == at]]) for at in places])
    moved = int(displaced(space, places, counts, means, variances).sum())
    suspects = min(len(np.unique(groups)), known - shown) if len(groups) > len(rows) else 0
    return is_most(moved + suspects, shown + suspects)


def scores_differ(model: Predictor, inputs: np.ndarray, labels: np.ndarray) -> bool:
    """The same where experts screen. They have no centres, so their typical scores stand in."""
    rows = thinned(np.flatnonzero(labels < len(model.classes)), model.settings.seed)
    # The paper's quantiles come from training records, which score lower than fresh ones do.
    level = 0.5 if HeldOutScores in model.parts else model.settings.quantile
    typical = model.fleet.novelty(inputs[rows]) <= model.parts[ScoreQuantiles].at(level)
    return bool(typical.sum() < max(FEWEST_TYPICAL * len(rows), 1))


def _named_by_known_labels(
    model: Predictor, inputs: np.ndarray, given: np.ndarray, found: Discovery
) -> Discovery:
    """The search holds a labelled record to its class. A group that it lies in is that class."""
    known, space = len(model.classes), model.fleet_metric
    told, groups = np.flatnonzero(is_known(given, known)), found.unnamed(known)
    if not (len(told) and groups):
        return found
    means = [inputs[found.labels == group].mean(axis=0) for group in groups]
    centres = np.vstack([space.moments.means, *means]) @ space.whitening
    nearest = squared_distances(inputs[told] @ space.whitening, centres).argmin(axis=1)
    strange = model.novelty(inputs[told]) > model.threshold
    votes = {
        group: given[told[strange & (nearest == at)]] for at, group in enumerate(groups, known)
    }
    claims = {group: int(np.bincount(own).argmax()) for group, own in votes.items() if len(own)}
    if not claims:
        return found
    reason = "the labels show that what looked new is known"
    return without_groups(replace(found, reason=reason), known, claims)


def _needs_search(model: Predictor, given: Discovery) -> bool:
    return model.settings.groups is not None or bool((given.labels < 0).any())


def _copies(model: Predictor, inputs: np.ndarray, given: Discovery) -> np.ndarray:
    """Marks a stuck sensor's records, and checks that the others can give the groups asked for."""
    blank = given.labels < 0
    copies = stuck_copies(inputs) & blank if blank.any() else blank
    count, named = model.settings.groups, len(given.names)
    least = model.settings.min_group_records
    if count is not None and count < named:
        raise InputError(
            f"The labels name {named} new conditions. Ask for at least {named} groups."
        )
    if count is not None and (count - named) * least > np.sum(blank & ~copies):
        raise InputError(
            f"A group takes {least} records, so the pool cannot give {count}. Ask for fewer, or "
            "lower min-group-records."
        )
    return copies


def _warned(model: Predictor, found: Discovery, copies: np.ndarray) -> Discovery:
    warnings = []
    if copies.any():
        warnings.append(
            f"{counted(int(copies.sum()), 'record')} only repeat an earlier one exactly, as a "
            "stuck sensor's would, and were left out. Label them if they are a condition of their "
            "own."
        )
    if model.settings.scaling == "site":
        warnings.append(
            "The pool was scaled by its own statistics, which new conditions skew, so known "
            "conditions may look new. Federate with scaling = 'pooled' unless the sites' units "
            "differ."
        )
    return replace(found, warnings=(*warnings, *found.warnings))
