"""The network of a bundle whose centres decide: left aside as it grows, and trained on request.

Training takes longer than all else that a late site does, and nothing would use the result. The
federation's own network stays among the bundle's sources, and can catch up from the moments.
"""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.models.parts import Parts
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.settings import Settings
from latejoin_core.storage.bundle import Bundle
from onboarding.expansion.memory import choose_memory

TRAINED = (Network, Experts, Prototypes, Fisher)  # the network, and all that rests on it
DRAWS = 24  # made-up records of each class: about what a late site has of a new one


def asks_for_network(settings: Settings) -> bool:
    return bool(settings.memory) or settings.classifier == Network.kind


def network_holder(bundle: Bundle) -> Predictor:
    """The model whose parts say how this bundle's network can be expanded."""
    return bundle.model if Network in bundle.model.parts else bundle.sources.origin


def with_network(bundle: Bundle) -> Bundle:
    """With an output and an expert for every class, if its federation trained any."""
    model, origin = bundle.model, bundle.sources.inherited
    if Network in model.parts or Network not in origin.parts:
        return bundle
    late = list(range(len(origin.classes), len(model.classes)))
    parts = rehearsed(origin, model.parts[Gaussians], late) if late else origin.parts
    summary = "Trained the network on records made up from the classes' moments."
    return bundle.changed(model.with_parts(*parts.only(*TRAINED)), "train", summary)


def rehearsed(origin: Predictor, centres: Gaussians, late: list[int]) -> Parts:
    """The origin's parts, expanded on records that are drawn about these further centres."""
    from onboarding.expansion.retraining import retrained_parts

    places = np.array([*range(len(origin.classes)), *late])
    labels = np.repeat(np.arange(len(places)), DRAWS)
    inputs = centres.spaces[0].draws(places[labels], stream(origin.settings.seed, "merge"))
    # Made-up records may all be rehearsed, whatever a site's policy on its real ones.
    model = replace(
        origin, settings=origin.settings.model_copy(update={"retain": DRAWS, "memory": None})
    )
    memory = choose_memory(model)
    assert memory is not None
    return retrained_parts(model, memory, inputs, labels)
