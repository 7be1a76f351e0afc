"""Ways to add the classes of a labelled pool to the base model."""

from dataclasses import replace

import numpy as np

from latejoin._study.trial import JoiningSite, Logits
from latejoin_core.models.network import Network, represent
from latejoin_core.models.summaries import Prototypes, prototypes
from onboarding.expansion.memory import MEMORIES, Memory
from onboarding.joining import onboard_table

ADAPTIVE = "adaptive"
REPLAY, REFERENCES = ("global", "local", "dual"), ("lwf", "ewc")
CONFIGURATIONS = ("finetune", "frozen-head", *REPLAY, *REFERENCES, ADAPTIVE)
# Section 8 notes that the references were given none of replay's masking and freezing.
FIXED_REFERENCES = {
    f"{name}-fixed": replace(MEMORIES[name], fixed_outputs=True, fixed_encoder=True)
    for name in REFERENCES
}
NEAREST_MEAN = "nearest-mean"
OTHER_EXPANDERS = (*FIXED_REFERENCES, NEAREST_MEAN)


def method_of(option: str) -> str:
    """The method whose bundle a screen, a grouping or a configuration starts from."""
    return ADAPTIVE if option == ADAPTIVE else "paper"


def expanded(arrival: JoiningSite, configuration: str, labels: np.ndarray) -> Logits:
    """`labels` number the base model's classes, then the added ones. Negative ones are unused."""
    if labels.max() < len(arrival.base.classes):
        return arrival.model.logits
    if configuration == ADAPTIVE:
        return _by_default(arrival, labels)
    if configuration == NEAREST_MEAN:
        return _by_nearest_mean(arrival, labels)
    return _by_training(arrival, (MEMORIES | FIXED_REFERENCES)[configuration], labels)


def _by_training(arrival: JoiningSite, memory: Memory, labels: np.ndarray) -> Logits:
    """What `onboard` trains, less the new classes' experts, which no accuracy depends on."""
    from onboarding.expansion.retraining import expand_network

    return expand_network(arrival.model, memory, arrival.inputs, labels).outputs


def _by_default(arrival: JoiningSite, labels: np.ndarray) -> Logits:
    """`onboard` with labels. Unlabeled records are left out, or it would look for more groups."""
    known = arrival.base.classes
    added = [f"added class {number:03}" for number in range(labels.max() + 1 - len(known))]
    pool = replace(arrival.pool, labels=np.array([*known, *added], dtype=object)[labels])
    return onboard_table(arrival.base, pool.take(labels >= 0)).bundle.model.logits


def _by_nearest_mean(arrival: JoiningSite, labels: np.ndarray) -> Logits:
    """No training: the class with the nearest mean in φ, as in few-shot incremental learning."""
    model = arrival.model
    encoder, new = model.parts[Network].encoder, labels >= len(model.classes)
    added = prototypes(represent(encoder, arrival.inputs[new]), labels[new])
    known = Prototypes.joined([model.parts[Prototypes], added])
    shares = (known.classes == np.arange(labels.max() + 1)[:, None]) * known.counts
    means = shares @ known.means / shares.sum(axis=1, keepdims=True)
    return lambda inputs: represent(encoder, inputs) @ means.T - np.square(means).sum(axis=1) / 2
