"""Replaying a personalization at other strengths, from its two bundles alone."""

from collections.abc import Iterator

import numpy as np

from latejoin_core.bundle import Bundle
from latejoin_core.network import chunks
from onboarding.centres import displacements, recovered_means
from onboarding.lineage import Lineage
from onboarding.moving import logits_if_moved, shared_centres
from onboarding.strength import strengths_to_try


def sweep_decisions(
    before: Bundle, after: Bundle, values: np.ndarray
) -> Iterator[tuple[float, bool, np.ndarray]]:
    """By rising λ: the strength, whether `after` has it, and each record's class.

    Nothing, unless `after` is `before` personalized.
    """
    last = after.history.changes[-1:]
    if not last or (last[0].action, last[0].parent) != ("personalize", before.digest):
        return
    chosen, shared_offset = last[0].details.get("strength"), last[0].details.get("shared_offset")
    support = Lineage((), last).support(before.classes)
    if not isinstance(chosen, float) or not chosen >= 0 or not support.sum() > 0:
        return
    moved = shared_centres(after.model) - shared_centres(before.model)
    local = recovered_means(moved, support, chosen, bool(shared_offset))
    strengths = np.union1d(strengths_to_try(support), [chosen])
    decisions = np.empty((len(strengths), len(values)), dtype=np.uint16)
    for rows in chunks(len(values)):
        inputs = before.model.scaler.transform(values[rows])
        moves = (displacements(local, strength, bool(shared_offset)) for strength in strengths)
        for place, logits in enumerate(logits_if_moved(before.model, inputs, moves)):
            decisions[place, rows] = logits.argmax(axis=1)
    for strength, decided in zip(strengths.tolist(), decisions, strict=True):
        yield strength, strength == chosen, decided
