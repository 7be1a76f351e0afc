"""Replaying a personalization at other strengths, from its two bundles alone."""

from collections.abc import Iterator

import numpy as np

from latejoin_core.models.network import chunks
from latejoin_core.models.site import Personal
from latejoin_core.storage.bundle import Bundle
from onboarding.personal.centres import recovered_means
from onboarding.personal.moving import logits_by_strength, shared_centres
from onboarding.personal.strength import strengths_to_try


def _last_step(before: Bundle, after: Bundle) -> Personal | None:
    """Formats 1 and 2 kept no offsets, but their moved centres give them back."""
    last, fit = after.history.changes[-1:], after.history.former_fit
    if not last or (last[0].action, last[0].parent) != ("personalize", before.digest):
        return None
    if steps := after.model.site.personal:
        return steps[-1]
    if not (recipe := fit and fit.recipe):
        return None
    support = np.array([recipe.support.get(name, 0) for name in before.classes])
    moved = shared_centres(after.model) - shared_centres(before.model)
    offsets = recovered_means(moved, support, recipe.strength, recipe.shared_offset).offsets
    return Personal(recipe.strength, recipe.shared_offset, support, offsets, recipe.unevenness)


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
