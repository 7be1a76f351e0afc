"""Has a network that grew forgotten an old class? Checked on what the bundle holds of each."""

import numpy as np

from latejoin_core.models.network import Network
from latejoin_core.models.summaries import Prototypes
from latejoin_core.names import listing
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.expansion.deferred import DRAWS
from onboarding.expansion.memory import has_moved
from onboarding.geometry import geometry_of


def forgetting(before: Predictor, after: Predictor) -> list[str]:
    """A warning of the classes that have lost over half of the made-up records that they had."""
    if after.classifier_kind != Network.kind or len(after.classes) == len(before.classes):
        return []
    networks = [model.parts[Network] for model in (before, after)]
    if spaces := geometry_of(before).spaces:
        labels = np.repeat(np.arange(len(before.classes)), DRAWS)
        points = spaces[0].draws(labels, stream(0, "forgetting"))
    elif (released := before.parts.get(Prototypes)) and not has_moved(after):
        points, labels = released.means, released.classes
        networks = [Network.of(network.layers[1:]) for network in networks]
    else:
        return []
    had, kept = (
        np.bincount(labels, network.outputs(points).argmax(axis=1) == labels)
        for network in networks
    )
    ample = had > np.bincount(labels) / 2
    if not (lost := [before.classes[place] for place in np.flatnonzero(ample & (kept < had / 2))]):
        return []
    remedy = "--classifier centres" if spaces else "another --memory"
    return [
        f"In learning the new classes, the network seems to have forgotten {listing(lost)}. Check "
        f"with `latejoin audit`, or onboard with {remedy}."
    ]
