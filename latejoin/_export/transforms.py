"""The Fourier transforms of `recordings.spectra`, as ONNX operators. Importing registers them."""

import math
from typing import Any

import numpy as np

from latejoin._export.traced import Traced, TracedComplex
from latejoin_core.recordings import spectra

_LARGEST_MATRICES = 2**20  # elements, for one Fourier transform


@spectra.transform.register(Traced)
def _transform(samples: Any, size: int) -> Any:
    lines = _complex_transform([samples], size)
    return lines[..., : size // 2 + 1]


@spectra.inverse.register(TracedComplex)
def _inverse(lines: Any, size: int) -> Any:
    """Going back is going forwards with the two parts exchanged."""
    samples = _complex_transform([lines.imag / size, lines.real / size], size)
    return TracedComplex(samples.imag, samples.real)


def _complex_transform(parts: list[Any], size: int) -> TracedComplex:
    """Of a real part and perhaps an imaginary one, filled up with zeros."""
    *outer, length = parts[0].shape
    stacked: Any = np.concatenate([np.reshape(part, (-1, length, 1)) for part in parts], axis=-1)
    filled = stacked.value.then("Pad", [0, 0, 0, 0, size - length, 0])
    lines = _onnx_transform(Traced(filled, (math.prod(outer), size, len(parts))))
    shape = (-1, *outer[1:], size)
    return TracedComplex(np.reshape(lines[..., :1], shape), np.reshape(lines[..., 1:], shape))


@spectra.squared_transform.register(Traced)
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


@spectra.envelope.register(Traced)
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
    return Traced(samples.value.then("DFT", axis=1), (*samples.shape[:2], 2))
