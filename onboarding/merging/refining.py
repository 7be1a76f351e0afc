"""Improving the classes that late sites added, with a later pool's records of them.

The federation's classes stay where they are, so that one site cannot pull them from the others.
"""

from dataclasses import replace

import numpy as np

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle
from onboarding.merging.expectations import typical_scores
from onboarding.merging.rebuilding import with_records
from onboarding.merging.summarizing import Reading


def refined(start: Bundle, model: Predictor, reading: Reading) -> tuple[Predictor, dict[str, int]]:
    """`model`, which onboarding made of `start`, and the records that each class has gained."""
    federated, before = start.sources.federated, start.model.parts.get(Gaussians)
    places = [place for place in reading.ample if federated <= place < len(start.classes)]
    if not (before and places):
        return model, {}
    gained = np.bincount(
        reading.labels[np.isin(reading.labels, places)], minlength=len(model.counts)
    )
    centres = _with_pool(before, model.parts[Gaussians], reading, places, federated)
    improved = replace(model, counts=model.counts + gained).with_parts(centres)
    if held_out := model.parts.get(HeldOutScores):
        change = (typical_scores(improved) / typical_scores(model))[held_out.classes]
        improved = improved.calibrated(replace(held_out, scores=held_out.scores * change))
    return improved, {model.classes[place]: int(gained[place]) for place in places}


def _with_pool(
    before: Gaussians, centres: Gaussians, reading: Reading, places: list[int], federated: int
) -> Gaussians:
    """What onboarding has already taken from this pool is not taken again."""
    old, new = before.spaces[0].moments, centres.spaces[0].moments
    moments, unmoved = [space.moments for space in centres.spaces], np.zeros(len(old.scatter))
    for place in places:
        if np.array_equal(old.means[place], new.means[place]):
            pairs = zip(moments, reading.means(centres, place, unmoved), strict=True)
            count = int(np.sum(reading.labels == place))
            moments = [with_records(own, place, count, mean) for own, mean in pairs]
    if not np.array_equal(old.scatter, new.scatter):
        spaces = zip(centres.spaces, moments, strict=True)
        return centres.with_moments(
            [replace(space.moments, counts=own.counts, means=own.means) for space, own in spaces]
        )
    added = reading.scatter(centres, federated, unmoved)
    return centres.with_moments(
        [
            replace(
                own,
                scatter=own.scatter + more.scatter,
                degrees_of_freedom=own.degrees_of_freedom + more.degrees_of_freedom,
            )
            for own, more in zip(moments, added, strict=True)
        ]
    )
