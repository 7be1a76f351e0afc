"""Aligning a model with a shifted site, from a few labelled records of known conditions."""

from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.models.calibration import HeldOutScores, score_quantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import Moments, class_means, scatter_about
from latejoin_core.names import counted, listing
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.tables import Table
from onboarding.expansion.memory import rehearsal_records
from onboarding.personal.labelled import Labelled, deal_folds, distinct, known_records
from onboarding.personal.moving import gaussians_of, moved_gaussians, shift_of, summarize

STRENGTH = 3.0  # λ: at a site that needs aligning, a shared centre is worth few local records
SHARED_WEIGHT = 2  # of the shared covariance at most, against the reference's
FEWEST_RECORDS, AMPLE_RECORDS = 5, 20
MOST_OF_A_CLASS = 1000


@dataclass(frozen=True)
class Alignment:
    model: Predictor
    support: np.ndarray  # (classes,) distinct reference records
    warnings: list[str]


def align(model: Predictor, reference: Table) -> Alignment:
    """The model as it fits this site, with a screen calibrated on the site's own records."""
    records, warnings = known_records(model, reference)
    random, rows = stream(model.settings.seed, "reference"), distinct(records.inputs)[1]
    records = records.take(rows[rehearsal_records(records.labels[rows], MOST_OF_A_CLASS, random)])
    support, count = np.bincount(records.labels, minlength=len(model.classes)), len(records.labels)
    if count < FEWEST_RECORDS:
        raise InputError(
            f"{reference.name} has {counted(count, 'distinct record')} of known classes, and it "
            f"takes {FEWEST_RECORDS} to set a screen. About five of each class work well."
        )
    if count < AMPLE_RECORDS:
        warnings.append(
            f"The screen now rests on only {count} reference records, so a new condition may go "
            f"unnoticed. Give at least {AMPLE_RECORDS}."
        )
    if not support.all():
        missing = listing(model.classes[label] for label in np.flatnonzero(support == 0))
        warnings.append(
            f"{reference.name} has no record of {missing}. If those occur at this site and have "
            "shifted, they may open as new conditions."
        )
    if isinstance(model.screen, Gaussians):
        aligned, scores = _fitted(model, records), _cross_validated(model, records, random)
    else:
        offset = _common_offset(model, records)
        scaler = replace(model.scaler, means=model.scaler.restore(offset))
        aligned = replace(model, scaler=scaler)
        scores = aligned.novelty(scaler.transform(model.scaler.restore(records.inputs)))
        if Gaussians not in model.parts:
            warnings.append(
                "The reference records recalibrated the screen, but aligning the classes takes "
                "the `moments` release, which this bundle lacks."
            )
    if HeldOutScores in model.parts:
        aligned = aligned.calibrated(HeldOutScores.of(scores, records.labels))
    else:
        aligned = aligned.with_parts(score_quantiles(scores, model.settings.quantile))
    return Alignment(aligned, support, warnings)


def _fitted(model: Predictor, records: Labelled) -> Predictor:
    """Personalized centres, under a covariance that has learned how this site's records vary."""
    shift = shift_of(model, summarize(model, records.inputs, records.labels))
    moved = moved_gaussians(model, shift, STRENGTH, shared_offset=True)
    worth = np.maximum(shift.means.support, 1)
    spaces = tuple(
        _with_site_scatter(space, points, records.labels, worth)
        for space, points in zip(moved.spaces, moved.points(records.inputs), strict=True)
    )
    return model.with_parts(replace(moved, spaces=spaces))


def _with_site_scatter(
    space: Gaussian, points: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> Gaussian:
    """A drift reshapes the classes too, so the federation's many records must not drown these."""
    means, shared = space.moments.means, min(SHARED_WEIGHT * len(labels), space.degrees_of_freedom)
    share = shared / space.degrees_of_freedom
    scatter = share * space.moments.scatter + scatter_about(means, points, labels)
    moments = Moments(counts, means, scatter, shared + len(labels))
    return replace(space, moments=moments, ridge=share * space.ridge)


def _cross_validated(
    model: Predictor, records: Labelled, random: np.random.Generator
) -> np.ndarray:
    """Each record's novelty under a model that was aligned without it."""
    gaussians = gaussians_of(model)
    screen = model.with_parts(gaussians.in_inputs_alone())
    folds, scores = deal_folds(records.labels, random), np.empty(len(records.labels))
    for fold in range(folds.max() + 1):
        held = folds == fold
        scores[held] = _fitted(screen, records.take(~held)).novelty(records.inputs[held])
    return scores


def _common_offset(model: Predictor, records: Labelled) -> np.ndarray:
    """Experts have no centres to move, so the whole site is moved to meet them."""
    if Gaussians not in model.parts:
        return np.zeros(len(model.features))
    shared = model.parts[Gaussians].spaces[0].moments.means
    offsets = class_means(records.inputs, records.labels, len(shared)) - shared
    return offsets[np.unique(records.labels)].mean(axis=0)
