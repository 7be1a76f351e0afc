"""Tracing arithmetic as ONNX operators, so that a formula's export stands beside the formula.

The nodes are plain data. Only `latejoin/_export` needs the onnx package.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]  # a NumPy dtype stands for ONNX's number for it


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    def name_of(self, operand: object) -> str:
        """A value's name. Anything else becomes a constant; a Python float is a double."""
        if isinstance(operand, Value):
            return operand.name
        name = f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(operand)
        return name

    def apply(
        self, operator: str, operands: tuple, results: int, **attributes: Any
    ) -> list["Value"]:
        names = [f"{operator.lower()}_{len(self.nodes)}_{place}" for place in range(results)]
        self.nodes.append(Node(operator, list(map(self.name_of, operands)), names, attributes))
        return [Value(self, name) for name in names]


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

    def named(self, name: str) -> None:
        self.graph.nodes.append(Node("Identity", [self.name], [name], {}))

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
