"""The seven ways of remembering old classes (the paper's table 1 and its two references)."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.model import Model


@dataclass(frozen=True)
class Memory:
    name: str
    fixed_outputs: bool = False  # the old classes' rows of the output layer
    fixed_encoder: bool = False  # the layer that gives φ
    prototypes: bool = False
    records: bool = False
    distillation: bool = False
    fisher: bool = False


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


def obstacles(memory: Memory, model: Model) -> list[str]:
    """What the bundle or the site's retention policy lacks for this configuration."""
    if not (model.network and model.experts):
        return ["a network, which a statistics-only session does not train"]
    found = []
    if memory.prototypes and not model.prototypes:
        found.append("the 'prototypes' release, which this bundle lacks")
    elif memory.prototypes and not np.array_equal(
        model.network.encoder.parameters, model.experts.encoder.parameters
    ):
        found.append("the representation that its prototypes were taken in, which has since moved")
    if memory.fisher and not model.fisher:
        found.append("the 'fisher' release, which this bundle lacks")
    if memory.records and not model.settings.retain:
        found.append("records kept at this site, which --retain 0 forbids")
    return found


def allowed_memories(model: Model) -> list[str]:
    return [name for name, memory in MEMORIES.items() if not obstacles(memory, model)]


def choose_memory(model: Model, name: str | None) -> Memory:
    """The named configuration, or the best that the two permissions allow."""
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
