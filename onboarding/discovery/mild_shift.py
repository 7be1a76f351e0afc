"""A shift too mild for the screen: the classes that moved most pass for new, and the rest lean.

Only the search can show it, since new conditions must first be set apart from the known ones.
"""

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian, squared_distances
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.drift import MOST_JUDGED
from onboarding.discovery.outcome import Discovery, Sign

DISPLACED = 2.5  # times the squared distance that sampling explains; chosen on real sites
# Of a record's own squared distance. In a large pool, classes that overlap lean apart by as much.
LEAST_SAMPLING = 0.1
FEWEST_RECORDS = 3  # of a class, to show a scatter beside its mean


def sign_of_mild_shift(
    model: Predictor, inputs: np.ndarray, found: Discovery, rows: np.ndarray
) -> Sign | None:
    """None if `rows` show none, or no unnamed group would open.

    A new condition that passes for a known one displaces that class alone, so it takes two.
    """
    known = len(model.classes)
    opened = [label for label, name in enumerate(found.names, known) if name is None]
    if not opened:
        return None
    space, random = model.parts[Gaussians].spaces[0], stream(model.settings.seed, "drift")
    rest = random.permutation(rows[found.labels[rows] < known])[:MOST_JUDGED]
    displaced = _displaced(space, inputs[rest] @ space.whitening)
    if sum(displaced) > max(len(displaced) / 2, 1):
        return Sign.LEANING
    means = np.array([inputs[found.labels == label].mean(axis=0) for label in opened])
    return Sign.DISPLACED if all(displaced) and np.mean(_close(space, means)) > 0.5 else None


def _displaced(space: Gaussian, points: np.ndarray) -> list[bool]:
    """For each class that enough of the whitened points are nearest to."""
    nearest, displaced = squared_distances(points, space.centres).argmin(axis=1), []
    for label in np.flatnonzero(np.bincount(nearest) >= FEWEST_RECORDS):
        own = points[nearest == label]
        sampling = max(1 / len(own) + 1 / space.moments.counts[label], LEAST_SAMPLING)
        square = np.square(own.mean(axis=0) - space.centres[label]).sum()
        displaced.append(square > DISPLACED * sampling * own.var(axis=0, ddof=1).sum())
    return displaced


def _close(space: Gaussian, means: np.ndarray) -> np.ndarray:
    """Whether each mean is nearer to some class than any other class is."""
    spacing = np.sort(squared_distances(space.centres, space.centres))[:, :2].max(axis=1)
    distances = squared_distances(means @ space.whitening, space.centres)
    return distances.min(axis=1) < spacing[distances.argmin(axis=1)]
