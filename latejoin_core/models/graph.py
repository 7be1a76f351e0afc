"""Tracing NumPy code as ONNX operators, so that one formula serves `predict` and the export.

A `Value` stands in for an array in the few NumPy functions that are listed here. The nodes are
plain data. Only `latejoin/_export` needs the onnx package.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from latejoin_core.models.whitening import Whitening

Tensor = Any  # an array, or a `Value` in its place

_OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.matmul: "MatMul",
    np.power: "Pow",
    np.maximum: "Max",
    np.minimum: "Min",
    np.absolute: "Abs",
    np.exp: "Exp",
    np.log: "Log",
    np.sqrt: "Sqrt",
    np.sign: "Sign",
    np.greater: "Greater",
    np.equal: "Equal",
    np.logical_and: "And",
    np.logical_not: "Not",
}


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

    def astype(self, dtype: type, copy: bool = False) -> "Value":
        return self.then("Cast", to=np.dtype(dtype))

    def with_rows(self, rows: "Value", values: "Value") -> "Value":
        """A copy in which these rows, of shape (rows, 1), hold other values."""
        return self.then("ScatterND", rows, values)

    def named(self, name: str) -> None:
        self.graph.nodes.append(Operation("Identity", [self.name], [name], {}))

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: object, out: object = None
    ) -> "Value":
        if ufunc is np.copysign:  # of a size that is 0 wherever the sign is
            return self * self.graph.apply("Sign", operands[1:], 1)[0]
        return self.graph.apply(_OPERATORS[ufunc], operands, 1)[0]

    def __array_function__(
        self, function: Callable[..., Any], types: object, given: tuple, options: dict[str, Any]
    ) -> "Value":
        if function is np.where:
            return self.graph.apply("Where", given, 1)[0]
        if function is np.clip:
            return self.then("Max", given[1]).then("Min", given[2])
        axis = options["axis"]
        if function is np.take:
            return self.then("Gather", given[1], axis=axis)
        if function is np.concatenate:
            return self.graph.apply("Concat", tuple(given[0]), 1, axis=axis)[0]
        if function is np.take_along_axis:
            return self.then("GatherElements", given[1], axis=axis)
        if function is np.squeeze:
            return self.then("Squeeze", [axis])
        keepdims = int(options.get("keepdims", False))
        if function is np.sum:
            return self.then("ReduceSum", [axis], keepdims=keepdims)
        if function in (np.argmin, np.argmax):  # OpenCV has these in single precision only
            operator = "ArgMin" if function is np.argmin else "ArgMax"
            return self.astype(np.float32).then(operator, axis=axis, keepdims=keepdims)
        operator = {np.min: "ReduceMin", np.max: "ReduceMax"}[function]
        return self.then(operator, axes=[axis], keepdims=keepdims)

    def __add__(self, other: object) -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: object) -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: object) -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: object) -> "Value":
        return self.then("Div", other)

    def __pow__(self, other: object) -> "Value":
        return self.then("Pow", other)

    def __gt__(self, other: object) -> "Value":
        return self.then("Greater", other)

    def __matmul__(self, other: object) -> "Value":
        return self.then("MatMul", other.matrix if isinstance(other, Whitening) else other)

    __radd__ = __add__
    __rmul__ = __mul__


def look_up(table: np.ndarray, places: Tensor) -> Tensor:
    """table[places]."""
    if isinstance(places, Value):
        return places.graph.apply("Gather", (table, places), 1)[0]
    return table[places]


def squared_lengths(rows: Tensor) -> Tensor:
    """(records, 1)."""
    if isinstance(rows, Value):
        return np.sum(rows * rows, axis=1, keepdims=True)  # type: ignore[call-overload]
    return np.einsum("ij,ij->i", rows, rows)[:, None]


def filled_with_zeros(values: Tensor) -> Tensor:
    """0 for NaN. An array is changed in place."""
    if isinstance(values, Value):
        return values.then("IsNaN").then("Where", 0.0, values)
    values[np.isnan(values)] = 0.0
    return values


def interpolated(points: Tensor, knots: np.ndarray, levels: np.ndarray) -> Tensor:
    """`np.interp` of each column, which has a row of `knots` and of `levels`."""
    if not isinstance(points, Value):
        columns = zip(points.T, knots, levels, strict=True)
        return np.transpose([np.interp(*each) for each in columns])
    # ONNX cannot interpolate, so the function is a hinge at each knot.
    gaps, rises = np.diff(knots), np.diff(levels)
    slopes = np.divide(rises, gaps, out=np.zeros(gaps.shape), where=gaps > 0)
    bends = np.diff(slopes, prepend=0, append=0)
    hinges = (rectified(points - knot) * bend for knot, bend in zip(knots.T, bends.T, strict=True))
    return sum(hinges, start=levels[:, 0])


def rectified(values: Tensor, dtype: type = np.float64) -> Tensor:
    """max(values, 0). An array is changed in place."""
    if isinstance(values, Value):
        return values.then("Max", dtype(0))
    return np.maximum(values, 0, out=values)
