"""The seven ways of remembering old classes (the paper's table 1 and its two references)."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.outcome import is_known


@dataclass(frozen=True)
class Memory:
    name: str
    fixed_outputs: bool = False  # the old classes' rows of the output layer
    fixed_encoder: bool = False  # the layer that gives φ
    prototypes: bool = False
    records: bool = False
    distillation: bool = False
    fisher: bool = False
    replay: bool = False  # `adaptive` without moments: made-up activations of every class


MEMORIES = {  # best first
    memory.name: memory
    for memory in (
        Memory("dual", fixed_outputs=True, fixed_encoder=True, prototypes=True, records=True),
        Memory("global", fixed_outputs=True, fixed_encoder=True, prototypes=True),
        Memory("local", fixed_outputs=True, fixed_encoder=True, records=True),
        Memory("ewc", fisher=True),
        Memory("lwf", distillation=True),
        Memory("frozen-head", fixed_outputs=True),
        Memory("finetune"),
    )
}


def has_moved(model: Predictor) -> bool:
    """Whether an earlier expansion took the network's φ away from the experts'."""
    network, experts = model.parts[Network], model.parts[Experts]
    return not np.array_equal(network.encoder.parameters, experts.encoder.parameters)


def obstacles(memory: Memory, model: Predictor) -> list[str]:
    """What the bundle or the site's retention policy lacks for this configuration."""
    if Network not in model.parts:
        return ["a network, which this bundle lacks"]
    found = []
    if memory.prototypes and Prototypes not in model.parts:
        found.append("the 'prototypes' release, which this bundle lacks")
    elif memory.prototypes and has_moved(model):
        found.append("the representation that its prototypes were taken in, which has since moved")
    if memory.fisher and Fisher not in model.parts:
        found.append("the 'fisher' release, which this bundle lacks")
    if memory.records and not model.settings.retain:
        found.append("records kept at this site, which --retain 0 forbids")
    return found


def allowed_memories(model: Predictor) -> list[str]:
    return [name for name, memory in MEMORIES.items() if not obstacles(memory, model)]


def choose_memory(model: Predictor) -> Memory | None:
    """The one in the settings, or the best that is allowed. None if there is no network."""
    name = model.settings.memory
    if name is None and Network not in model.parts:
        return None
    allowed = allowed_memories(model)
    name = name or next(iter(allowed), "finetune")
    if name not in MEMORIES:
        raise InputError(f"There is no memory {name!r}. Choose from {', '.join(MEMORIES)}.")
    if missing := obstacles(MEMORIES[name], model):
        remedy = f"Choose from {', '.join(allowed)}." if allowed else "Leave --memory out."
        raise InputError(f"The memory {name!r} needs {' and '.join(missing)}. {remedy}")
    return MEMORIES[name]


def rehearsal_records(labels: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """Positions of up to `most` records of each label, drawn uniformly."""
    order = random.permutation(len(labels))
    drawn = [order[labels[order] == label][:most] for label in np.unique(labels)]
    return np.concatenate(drawn) if drawn else order


def training_rows(
    model: Predictor, memory: Memory | None, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The records of the new classes, and those of old classes that the memory rehearses."""
    old = np.flatnonzero(is_known(labels, len(model.classes)))
    most = model.settings.retain if memory and memory.records else 0
    rehearsed = old[rehearsal_records(labels[old], most, stream(model.settings.seed, "rehearsal"))]
    return np.flatnonzero(labels >= len(model.classes)), rehearsed
