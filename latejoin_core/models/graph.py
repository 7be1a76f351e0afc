"""Tracing arithmetic as ONNX operators, so that a formula's export stands beside the formula.

The nodes are plain data. Only `latejoin/_export` needs the onnx package.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np


class Operation(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]  # a NumPy dtype stands for ONNX's number for it


class LoopBody(NamedTuple):
    """What a `Loop` repeats."""

    nodes: list[Operation]
    inputs: list[str]  # the step's number, the condition, then doubles
    outputs: list[str]  # the condition, then doubles


@dataclass
class Graph:
    nodes: list[Operation] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)

    def name_of(self, operand: object) -> str:
        """A value's name. Anything else becomes a constant; a Python float is a double."""
        if isinstance(operand, Value):
            return operand.name
        array = np.asarray(operand)
        cells = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
        digest = hashlib.sha256(repr((array.dtype, array.shape)).encode() + cells).hexdigest()
        name = f"constant_{digest[:16]}"  # so that one that is used twice is stored once
        self.constants[name] = array
        return name

    def apply(
        self, operator: str, operands: tuple, results: int, **attributes: Any
    ) -> list["Value"]:
        names = [f"{operator.lower()}_{next(self.numbers)}" for _ in range(results)]
        self.nodes.append(Operation(operator, list(map(self.name_of, operands)), names, attributes))
        return [Value(self, name) for name in names]

    def loop(
        self, step: Callable[..., tuple["Value", list["Value"]]], start: list["Value"], most: int
    ) -> list["Value"]:
        """Repeat `step`, which returns whether to go on and the next values."""
        outer, self.nodes = self.nodes, []
        names = [f"carried_{next(self.numbers)}" for _ in range(len(start) + 2)]
        going_on, values = step(*(Value(self, name) for name in names[2:]))
        body = LoopBody(self.nodes, names, [value.name for value in (going_on, *values)])
        self.nodes = outer
        return self.apply("Loop", (np.int64(most), True, *start), len(start), body=body)


@dataclass(frozen=True)
class Value:
    """A tensor of the graph. Operating on it adds a node."""

    graph: Graph
    name: str

    def then(self, operator: str, *others: object, **attributes: Any) -> "Value":
        return self.graph.apply(operator, (self, *others), 1, **attributes)[0]

    def where(self, chosen: object, otherwise: object) -> "Value":
        return self.then("Where", chosen, otherwise)

    def indexing(self, table: np.ndarray) -> "Value":
        """table[self]."""
        return self.graph.apply("Gather", (table, self), 1)[0]

    def cast(self, dtype: type) -> "Value":
        return self.then("Cast", to=np.dtype(dtype))

    def row_sums(self) -> "Value":
        """(records, 1)."""
        return self.then("ReduceSum", [1])

    def least_places(self) -> "Value":
        """Of each row's least cell, (records, 1)."""
        return self.cast(np.float32).then("ArgMin", axis=1)

    def with_rows(self, rows: "Value", values: "Value") -> "Value":
        """A copy in which these rows, of shape (rows, 1), hold other values."""
        return self.then("ScatterND", rows, values)

    def named(self, name: str) -> None:
        self.graph.nodes.append(Operation("Identity", [self.name], [name], {}))

    def __add__(self, other: object) -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: object) -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: object) -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: object) -> "Value":
        return self.then("Div", other)

    def __matmul__(self, other: object) -> "Value":
        return self.then("MatMul", other)
