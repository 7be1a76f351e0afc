"""Spreading a few labels to the records that lie close to them (self-training)."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.network import chunks
from latejoin_core.models.site_centres import SiteCentres
from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.discovery.partition import REFINEMENTS
from onboarding.site.fitting import PoolRecords, evenly_by_class, visit_of

CLOSE = 1.5  # times the ν + D_tight of a class's typical record


def spread(model: Predictor, pool: PoolRecords) -> np.ndarray:
    """The labels, and for each other record the class that has a mean here, if it is that close.

    A class may have moved since an earlier pool, as with the speed. So where its labelled records
    lie far from its earlier mean, they gather their neighbours around a mean of their own.
    """
    guesses = model.judge_inputs(pool.inputs).classes
    sample = pool.take(evenly_by_class(guesses, pool.told, guesses >= 0))
    seeds, owners = _seeds(model, sample)
    labels = seeds
    for _ in range(REFINEMENTS):
        visit = visit_of(model, replace(sample, labels=labels), "")
        centres = SiteCentres.of(model.site.with_visit(visit), model.parts)
        following = np.where(sample.told, seeds, _close(centres, sample.inputs))
        if np.array_equal(following, labels):
            break
        labels = following
    return np.where(pool.told, pool.labels, owners[_close(centres, pool.inputs)])


def _close(centres: SiteCentres, inputs: np.ndarray) -> np.ndarray:
    parts = (centres.nearness(inputs[rows]) for rows in chunks(len(inputs)))
    return np.concatenate([np.where(ratios < CLOSE, near, UNASSIGNED) for near, ratios in parts])


def _seeds(model: Predictor, pool: PoolRecords) -> tuple[np.ndarray, np.ndarray]:
    """The labels with a further number for each class that has moved, and each number's class."""
    classes = max(len(model.classes), pool.labels.max() + 1)
    seeds, moved = pool.labels.copy(), np.empty(0, dtype=int)
    if model.site.visits:
        rows = np.flatnonzero(np.isin(pool.labels, model.site.own.places))
        rows = rows[model.novelty(pool.inputs[rows]) > CLOSE * model.threshold]
        moved, numbers = np.unique(pool.labels[rows], return_inverse=True)
        seeds[rows] = classes + numbers
    return seeds, np.concatenate([np.arange(classes), moved, [UNASSIGNED]])
