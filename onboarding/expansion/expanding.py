"""Growing a network's model in place, with every part, so that the next site can start from it."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.moments import extend_moments
from latejoin_core.predictor import Predictor
from onboarding.expansion.memory import Memory
from onboarding.geometry import geometry_of


def grown_in_place(
    model: Predictor,
    memory: Memory | None,
    inputs: np.ndarray,
    labels: np.ndarray,
    names: tuple[str, ...],
) -> Predictor:
    """With a class for each name. Labels past the model's are new; negative ones are unused."""
    from onboarding.expansion.retraining import retrained_parts

    assert memory is not None  # only a model with a network grows in place
    known, parts = len(model.classes), retrained_parts(model, memory, inputs, labels)
    geometry = geometry_of(model)
    kept = np.where(labels >= (0 if model.settings.retain else known), labels, -1)
    pairs = zip(geometry.spaces, geometry.moments_of(inputs, kept), strict=True)
    parts = parts.adding(geometry.with_moments([extend_moments(s.moments, m) for s, m in pairs]))
    counts = np.concatenate([model.counts, np.bincount(labels[labels >= 0])[known:]])
    expanded = replace(model, classes=model.classes + names, counts=counts, parts=parts)
    return expanded.calibrated(parts[HeldOutScores]) if HeldOutScores in parts else expanded
