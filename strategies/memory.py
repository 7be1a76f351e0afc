"""A strategy's state between rounds, such as a server optimizer's moments, without pickle.

Kept are the attributes that hold numbers, text or arrays, also in a strategy that another wraps.
"""

from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

import numpy as np
from flwr.app import Array as FlowerArray
from flwr.app import ArrayRecord
from flwr.serverapp.strategy import Strategy

from latejoin_core.packing import Array


@dataclass(frozen=True)
class Attribute:
    form: Literal["scalar", "array", "list", "dict", "record"]
    arrays: dict[str, Array] = field(default_factory=dict)
    scalar: bool | int | float | str = 0

    @classmethod
    def of(cls, value: object) -> "Attribute | None":
        if isinstance(value, bool | int | float | str):
            return (
                None if value in (np.inf, -np.inf) or value != value else cls("scalar", {}, value)
            )
        if isinstance(value, np.ndarray):
            return cls("array", {"": value})
        if isinstance(value, ArrayRecord):
            return cls("record", {name: array.numpy() for name, array in value.items()})
        if isinstance(value, list) and _are_arrays(value):
            return cls("list", {str(place): array for place, array in enumerate(value)})
        if isinstance(value, dict) and _are_arrays(list(value.values())):
            return cls("dict", value)
        return None

    def value(self) -> object:
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        if self.form == "record":
            return ArrayRecord({name: FlowerArray(array) for name, array in arrays.items()})
        forms = {"array": arrays.get(""), "list": list(arrays.values()), "dict": arrays}
        return forms.get(self.form, self.scalar)


Memory = dict[str, Attribute]  # by dotted path


def _are_arrays(values: list[object]) -> bool:
    return bool(values) and all(isinstance(each, np.ndarray) for each in values)


def remember(strategy: Strategy, untouched: object) -> Memory:
    """`untouched` is the strategy as it began, whose options need no keeping."""
    memory: Memory = {}
    for name, value in vars(strategy).items():
        before = getattr(untouched, name, None)
        if isinstance(value, Strategy):
            memory |= {f"{name}.{path}": kept for path, kept in remember(value, before).items()}
        elif (kept := Attribute.of(value)) and (kept.arrays or value != before):
            memory[name] = kept
    return memory


def recall(strategy: Strategy, memory: Memory) -> None:
    for path, kept in memory.items():
        *wrappers, name = path.split(".")
        vars(reduce(lambda outer, inner: vars(outer)[inner], wrappers, strategy))[name] = (
            kept.value()
        )
