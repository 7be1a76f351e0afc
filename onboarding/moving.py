"""A model with its class centres moved.

A model keeps a centre for each class in each of its spaces. Here they stand side by side as one
row, since the rule that moves them is the same in every space.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from latejoin_core.archive import digest
from latejoin_core.errors import InputError
from latejoin_core.gaussian import Gaussians, remoteness_from, squared_distances
from latejoin_core.model import Model
from latejoin_core.moments import class_means
from latejoin_core.network import chunks
from onboarding.centres import LocalMeans, certified


def gaussians_of(model: Model) -> Gaussians:
    if model.gaussians is None:
        raise InputError(
            "This bundle has no class centres to move: its sites did not give the `moments` "
            "release for every class. Federate again with that release allowed."
        )
    return model.gaussians


def shared_centres(model: Model) -> np.ndarray:
    """(classes, the spaces' widths together)."""
    return np.hstack([space.moments.means for space in gaussians_of(model).spaces])


def local_means(
    model: Model, inputs: np.ndarray, labels: np.ndarray, rows: np.ndarray | None = None
) -> LocalMeans:
    """Of these rows, or of all."""
    rows = np.arange(len(labels)) if rows is None else rows
    shared = shared_centres(model)
    support, totals = np.bincount(labels[rows], minlength=len(shared)), np.zeros(shared.shape)
    for part in chunks(len(rows)):
        points, own = np.hstack(gaussians_of(model).points(inputs[rows[part]])), labels[rows[part]]
        counts = np.bincount(own, minlength=len(shared))[:, None]
        totals += counts * (class_means(points, own, len(shared)) - shared)
    return LocalMeans.from_totals(support, totals)


def _by_space(gaussians: Gaussians, rows: np.ndarray) -> list[np.ndarray]:
    widths = [len(space.ridge) for space in gaussians.spaces]
    return [np.ascontiguousarray(part) for part in np.split(rows, np.cumsum(widths)[:-1], axis=1)]


def moved_by(model: Model, moves: np.ndarray) -> Model:
    """The model that decides by the nearest of the moved centres, under the same metrics."""
    gaussians = gaussians_of(model)
    means = _by_space(gaussians, shared_centres(model) + moves)
    return replace(model, gaussians=gaussians.with_means(means), decider="gaussians")


def logits_if_moved(
    model: Model, inputs: np.ndarray, alternatives: Iterable[np.ndarray]
) -> Iterator[np.ndarray]:
    """`moved_by(model, moves).logits(inputs)` for each of many moves, whitening only once."""
    gaussians = gaussians_of(model)
    pairs = zip(gaussians.spaces, gaussians.points(inputs), strict=True)
    whitened = [points @ space.whitening for space, points in pairs]
    for moves in alternatives:
        parts = zip(gaussians.spaces, whitened, _by_space(gaussians, moves), strict=True)
        distances = [
            squared_distances(points, space.centres + move @ space.whitening) * space.certainty
            for space, points, move in parts
        ]
        yield -gaussians.sharpness * remoteness_from(distances)


def lengths(model: Model, moves: np.ndarray) -> np.ndarray:
    """(spaces, classes): how long each move is, in pooled within-class deviations."""
    gaussians = gaussians_of(model)
    pairs = zip(gaussians.spaces, _by_space(gaussians, moves), strict=True)
    return np.array([np.linalg.norm(move @ space.whitening, axis=1) for space, move in pairs])


def centre_displacements(
    before: Model, after: Model, old: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """From the centres `old` of one model to the centres `new` of another, in the scaled inputs."""
    if not before.gaussians or not after.gaussians:
        return np.full(len(old), np.nan)
    first, second = before.gaussians.spaces[0], after.gaussians.spaces[0]
    if digest(before.scaler) == digest(after.scaler):
        ends = second.moments.means[new]
    else:
        ends = before.scaler.transform(after.scaler.restore(second.moments.means[new]))
    return np.linalg.norm((ends - first.moments.means[old]) @ first.whitening, axis=1)


def shared_draws(model: Model, label: int, count: int, random: np.random.Generator) -> np.ndarray:
    """Scaled inputs from one class's shared Gaussian."""
    space = gaussians_of(model).spaces[0]
    noise = random.standard_normal((count, len(space.ridge)))
    return space.moments.means[label] + noise @ space.whitening.T @ space.covariance


def count_certified(before: Model, after: Model, values: np.ndarray) -> int | None:
    """How many raw records provably keep their class. None unless the centres alone differ."""
    if not _only_centres_differ(before, after):
        return None
    gaussians = gaussians_of(before)
    moved = lengths(before, shared_centres(after) - shared_centres(before))
    reach = (moved * np.sqrt([space.certainty for space in gaussians.spaces]))[:, None]

    def score(distances: np.ndarray) -> np.ndarray:
        return -gaussians.sharpness * remoteness_from(list(distances))

    count = 0
    for rows in chunks(len(values)):
        points = gaussians.points(before.scaler.transform(values[rows]))
        distances = [space.distances(p) for space, p in zip(gaussians.spaces, points, strict=True)]
        count += int(certified(score, np.array(distances), reach).sum())
    return count


def _only_centres_differ(before: Model, after: Model) -> bool:
    if before.decider != "gaussians" or after.decider != "gaussians":
        return False
    first, second = gaussians_of(before), gaussians_of(after)
    if shared_centres(before).shape != shared_centres(after).shape:
        return False
    put_back = second.with_means([space.moments.means for space in first.spaces])
    return digest(put_back) == digest(first) and digest(before.scaler) == digest(after.scaler)
