"""Replaying a personalization at other strengths, from its two bundles alone."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, ValidationError

from latejoin_core.models.network import chunks
from latejoin_core.storage.bundle import Bundle
from onboarding.personal.centres import recovered_means
from onboarding.personal.moving import Shift, gaussians_of, logits_by_strength, shared_centres
from onboarding.personal.strength import strengths_to_try


class Recipe(BaseModel):
    """What a bundle's history keeps of a personalization."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    strength: NonNegativeFloat
    shared_offset: bool
    support: dict[str, NonNegativeInt]
    unevenness: tuple[NonNegativeFloat, ...]


def _recipe(before: Bundle, after: Bundle) -> Recipe | None:
    last = after.history.changes[-1:]
    if not last or (last[0].action, last[0].parent) != ("personalize", before.digest):
        return None
    try:
        recipe = Recipe.model_validate(last[0].details)
    except ValidationError:
        return None
    spaces = len(gaussians_of(before.model).spaces)
    fits = set(recipe.support) == set(before.classes) and len(recipe.unevenness) == spaces
    return recipe if fits and any(recipe.support.values()) else None


def sweep_decisions(
    before: Bundle, after: Bundle, values: np.ndarray
) -> Iterator[tuple[float, bool, np.ndarray]]:
    """By rising λ: the strength, whether `after` has it, and each record's class.

    Nothing, unless `after` is `before` personalized.
    """
    if (recipe := _recipe(before, after)) is None:
        return
    chosen, shared_offset = recipe.strength, recipe.shared_offset
    support = np.array([recipe.support[name] for name in before.classes])
    moved = shared_centres(after.model) - shared_centres(before.model)
    shift = Shift(recovered_means(moved, support, chosen, shared_offset), recipe.unevenness)
    strengths = np.union1d(strengths_to_try(support), [chosen])
    decisions = np.empty((len(strengths), len(values)), dtype=np.uint16)
    for rows in chunks(len(values)):
        inputs = before.model.inputs(values[rows])
        tried = logits_by_strength(before.model, inputs, shift, strengths, shared_offset)
        for place, logits in enumerate(tried):
            decisions[place, rows] = logits.argmax(axis=1)
    for strength, decided in zip(strengths.tolist(), decisions, strict=True):
        yield strength, strength == chosen, decided
