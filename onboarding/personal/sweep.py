"""Replaying a personalization at other strengths, from its two bundles alone."""

from collections.abc import Iterator

import numpy as np

from latejoin_core.models.network import chunks
from latejoin_core.models.personal import Personal
from latejoin_core.storage.bundle import Bundle
from onboarding.personal.moving import logits_by_strength
from onboarding.personal.strength import strengths_to_try


def _last_step(before: Bundle, after: Bundle) -> Personal | None:
    last, steps = after.history.changes[-1:], after.model.site.personal
    if not last or (last[0].action, last[0].parent) != ("personalize", before.digest):
        return None
    return steps[-1] if steps else None


def sweep_decisions(
    before: Bundle, after: Bundle, values: np.ndarray
) -> Iterator[tuple[float, bool, np.ndarray]]:
    """By rising λ: the strength, whether `after` has it, and each record's class.

    Nothing, unless `after` is `before` personalized.
    """
    if (step := _last_step(before, after)) is None:
        return
    strengths = np.union1d(strengths_to_try(step.support), [step.strength])
    decisions = np.empty((len(strengths), len(values)), dtype=np.uint16)
    for rows in chunks(len(values)):
        inputs = before.model.inputs(values[rows])
        tried = logits_by_strength(before.model, inputs, step, strengths)
        for place, logits in enumerate(tried):
            decisions[place, rows] = logits.argmax(axis=1)
    for strength, decided in zip(strengths.tolist(), decisions, strict=True):
        yield strength, strength == step.strength, decided
