"""The features' formulas as ONNX operators, in front of a model that takes features."""

import json
import math
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import ModelProto, helper, numpy_helper

from latejoin._export.model import onnx_node
from latejoin_core.models.graph import Graph, Value
from latejoin_core.recordings import spectra
from latejoin_core.recordings.formulas import extract, feature_names
from latejoin_core.recordings.recipe import Extraction

_OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"}
_OPERATORS |= {"maximum": "Max", "minimum": "Min", "matmul": "MatMul"}
_OPERATORS |= {"sqrt": "Sqrt", "log": "Log", "sign": "Sign"}
_LARGEST_MATRICES = 2**20  # elements, for one Fourier transform


@dataclass(frozen=True, eq=False)
class _Traced(NDArrayOperatorsMixin):
    """Stands in for an array of doubles. `shape` is that for one record."""

    value: Value
    shape: tuple[int, ...]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> "_Traced":
        if ufunc is np.square:
            return self * self
        given = [one.value if isinstance(one, _Traced) else np.float64(one) for one in operands]
        with np.errstate(all="ignore"):
            shape = ufunc(*(np.ones(np.shape(one)) for one in operands)).shape
        (value,) = self.value.graph.apply(_OPERATORS[ufunc.__name__], tuple(given), 1)
        return _Traced(value, shape)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function is np.shape:
            return self.shape
        if function is np.concatenate:
            first, *others = given[0]
            value = first.value.then("Concat", *(one.value for one in others), **options)
            return _Traced(
                value, function([np.ones(one.shape) for one in given[0]], **options).shape
            )
        axis, keepdims = options.get("axis"), int(options.get("keepdims", 0))
        nodes: dict[Any, Any] = {
            np.sum: ("ReduceSum", [axis], {"keepdims": keepdims}),
            np.max: ("ReduceMax", {"axes": [axis]}),
            np.min: ("ReduceMin", {"axes": [axis]}),
            np.take: ("Gather", given[-1], {"axis": axis}),
            np.reshape: ("Reshape", given[-1], {}),
            np.transpose: ("Transpose", {"perm": given[-1]}),
        }
        operator, *operands, attributes = nodes[function]
        shape = function(np.ones(self.shape), *given[1:], **options).shape
        return _Traced(self.value.then(operator, *operands, **attributes), shape)

    def __getitem__(self, index: tuple[Any, slice]) -> "_Traced":
        """Along the last axis."""
        start, stop, _ = index[-1].indices(self.shape[-1])
        value = self.value.then("Slice", [start], [stop], [-1])
        return _Traced(value, (*self.shape[:-1], stop - start))


def with_signal_input(model: ModelProto, recipe: Extraction, features: list[str]) -> None:
    """Replace the input `features` with `signal`: records × samples × channels."""
    graph, declared = Graph(numbers=count(10**9)), model.graph.input.pop()  # no name comes twice
    kind, shape = declared.type.tensor_type.elem_type, (recipe.window or 0, len(recipe.channels))
    samples: Any = _Traced(Value(graph, "signal").astype(np.float64), (1, *shape))
    places = {name: at for at, name in enumerate(feature_names(recipe))}
    values = extract(np.transpose(samples, (0, 2, 1)), recipe)
    wanted: Any = np.take(values, [places[name] for name in features], axis=1)
    wanted.value.astype(helper.tensor_dtype_to_np_dtype(kind)).named(declared.name)
    nodes = [*map(onnx_node, graph.nodes), *model.graph.node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    present = {constant.name for constant in model.graph.initializer}
    for name in sorted(graph.constants.keys() - present):
        model.graph.initializer.append(numpy_helper.from_array(graph.constants[name], name))
    model.graph.input.append(helper.make_tensor_value_info("signal", kind, ["records", *shape]))
    metadata = {"channels": recipe.channels, "window": recipe.window, "rate": recipe.rate}
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=json.dumps(value))


@spectra.squared_transform.register(_Traced)
def _squared_transform(samples: Any) -> Any:
    *outer, length = samples.shape
    if (height := _height(length)) is None:
        lines = _onnx_transform(np.reshape(samples, (-1, length, 1)))
        squares = np.sum(lines * lines, axis=-1)
    else:
        kept = length // height // 2 + 1
        lines = _Grid(height, length // height, height, kept).forwards(samples)
        lines = lines * lines
        squares = np.transpose(lines[..., :kept] + lines[..., kept:], (0, 2, 1))
    shape = (-1, *outer[1:], math.prod(squares.shape[1:]))
    return np.reshape(squares, shape)[..., : length // 2 + 1]


@spectra.envelope.register(_Traced)
def _envelope(samples: Any) -> Any:
    """The Hilbert transform turns each line by a quarter, and transforms back."""
    *outer, length = samples.shape
    lines = np.arange(length)
    signs = np.sign(lines) * np.sign(length - 2 * lines) / length
    if (height := _height(length)) is None:  # going back is going forwards with the conjugates
        spectrum = _onnx_transform(np.reshape(samples, (-1, length, 1)))
        turned = _onnx_transform(spectrum * (signs[:, None] * [-1, 1]))[..., 1:]
    else:
        rows, width = height // 2 + 1, length // height  # the other rows mirror these
        mirrored = np.where(2 * np.arange(rows) % height, 2, 1)[:, None]
        weights = np.tile(signs.reshape(width, height).T[:rows] * mirrored, 2)
        grid = _Grid(height, width, rows, width)
        turned = grid.back(grid.forwards(samples, -1j) * weights)
    turned = np.reshape(turned, (-1, *outer[1:], length))
    return np.sqrt(samples * samples + turned * turned)


def _height(length: int) -> int | None:
    """Of the grid that the samples are laid out in, row by row, if its matrices stay small.

    A Fourier transform is then one down the columns and one along the rows (Cooley and Tukey).
    As products of matrices, onnxruntime does that several times as fast as its own `DFT`.
    """
    heights = [height for height in range(1, length + 1) if length % height == 0]
    size, height = min((height**2 + (2 * length // height) ** 2, height) for height in heights)
    return height if size <= _LARGEST_MATRICES else None


class _Grid:
    """A Fourier transform's three steps, as far as so many rows and columns of its lines."""

    def __init__(self, height: int, width: int, rows: int, columns: int) -> None:
        down = np.fft.fft(np.eye(height))[:rows]
        self.down = np.stack([down.real, down.imag], axis=1).reshape(-1, height)
        self.angles = 2 * np.pi * np.outer(range(rows), range(width)) / (height * width)
        self.along = np.fft.fft(np.eye(width))[:, :columns]

    def forwards(self, samples: Any, factor: complex = 1) -> Any:
        """(transforms, rows, real parts and then imaginary ones). Lines run down the columns."""
        height, (rows, width) = self.down.shape[1], self.angles.shape
        grid = _rotated(self.down @ np.reshape(samples, (-1, height, width)), -self.angles)
        return np.reshape(grid, (-1, rows, 2 * width)) @ _as_real(factor * self.along)

    def back(self, lines: Any) -> Any:
        rows, width = self.angles.shape
        grid = _rotated(lines @ _as_real(self.along).T, self.angles)
        return self.down.T @ np.reshape(grid, (-1, 2 * rows, width))


def _rotated(grid: Any, angles: np.ndarray) -> Any:
    """Complex numbers, each turned by its angle."""
    parts = np.reshape(grid, (-1, len(angles), 2, angles.shape[1]))
    cosines, sines = np.cos(angles)[:, None] * [[1], [1]], np.sin(angles)[:, None] * [[-1], [1]]
    return parts * cosines + np.take(parts, [1, 0], axis=2) * sines


def _as_real(matrices: np.ndarray) -> np.ndarray:
    return np.block([[matrices.real, matrices.imag], [-matrices.imag, matrices.real]])


def _onnx_transform(samples: Any) -> Any:
    return _Traced(samples.value.then("DFT", axis=1), (*samples.shape[:2], 2))
