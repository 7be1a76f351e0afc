"""Adding discovered classes to every part of a model, so that the next site can start from it."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.leave_one_out import held_out_novelty
from latejoin_core.models.moments import extend_moments
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.expansion.deferred import TRAINED
from onboarding.expansion.memory import Memory, rehearsal_records

FEWEST_PAIRED = 5  # familiar records, for a median of their scores' change
FEWEST_SCORED = 30  # of a new class, however small the federation's were
DRAWN = 512  # made-up records that stand in for them, enough to fix a median to a few percent


def expand(
    model: Predictor,
    memory: Memory | None,
    inputs: np.ndarray,
    labels: np.ndarray,
    names: tuple[str, ...],
) -> Predictor:
    """The model with a class for each name. Without a `memory`, it keeps no network.

    Labels past the model's classes are new, and negative ones are unused.
    """
    known = len(model.classes)
    parts = model.parts.without(*TRAINED)
    if memory:
        from onboarding.expansion.retraining import retrained_parts

        parts = retrained_parts(model, memory, inputs, labels)
    first = 0 if model.settings.retain else known
    used = np.flatnonzero(labels >= first)
    if centres := parts.get(Gaussians):
        parts = parts.adding(_extended(centres, inputs, np.where(labels >= first, labels, -1)))
    counts = np.concatenate([model.counts, np.bincount(labels[used])[known:]])
    kind = Gaussians.kind if memory is None else model.classifier_kind
    classes = model.classes + names
    expanded = replace(model, classes=classes, counts=counts, parts=parts, classifier_kind=kind)
    if HeldOutScores not in parts:
        return expanded
    if centres:
        return expanded.calibrated(_held_out(model, expanded, inputs, labels, used))
    return expanded.calibrated(parts[HeldOutScores])


def _extended(gaussians: Gaussians, inputs: np.ndarray, labels: np.ndarray) -> Gaussians:
    added = gaussians.moments_of(inputs, labels, int(labels.max()) + 1)
    pairs = zip(gaussians.spaces, added, strict=True)
    return gaussians.with_moments([extend_moments(space.moments, own) for space, own in pairs])


def _held_out(
    model: Predictor, expanded: Predictor, inputs: np.ndarray, labels: np.ndarray, used: np.ndarray
) -> HeldOutScores:
    """The scores of familiar records under the new metric and among the new classes.

    The federation's records are gone, so their scores change as the pool's familiar records' do.
    A new class weighs about as much as an old one, however large the pool.
    """
    known, before = len(model.classes), model.parts[HeldOutScores]
    screen = expanded.parts[Gaussians].spaces[0]
    most = max(FEWEST_SCORED, int(before.weights.sum() / known))
    rows = used[rehearsal_records(labels[used], most, stream(model.settings.seed, "scores"))]
    rows = rows[(labels[rows] < known) | (expanded.counts[labels[rows]] > 1)]
    new = labels[rows] >= known
    scores = held_out_novelty(screen, inputs[rows], labels[rows], in_mean=new)
    if np.count_nonzero(~new) >= FEWEST_PAIRED:
        ratios = scores[~new] / model.novelty(inputs[rows[~new]])
    else:
        drawn = _drawn_records(model)
        ratios = expanded.novelty(drawn) / model.novelty(drawn)
    before = before.scaled(float(np.median(ratios)))
    if not new.any():
        return before
    return HeldOutScores.joined([before, HeldOutScores.of(scores[new], labels[rows[new]])])


def _drawn_records(model: Predictor) -> np.ndarray:
    """Scaled inputs from the known classes' distribution, for a pool that holds none of them."""
    space, random = (
        model.parts[Gaussians].spaces[0],
        stream(model.settings.seed, "draws"),
    )
    means = random.choice(space.moments.means, DRAWN)
    return means + space.whitening.restore(random.normal(size=means.shape))
