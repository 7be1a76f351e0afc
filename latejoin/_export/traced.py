"""Stand-ins for the arrays in the features' formulas, which unlike a `Value` know their shapes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from latejoin_core.models.graph import Value


@dataclass(frozen=True, eq=False)
class Traced(NDArrayOperatorsMixin):
    """An array of doubles. `shape` is that for one record."""

    value: Value
    shape: tuple[int, ...]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> "Traced":
        if ufunc is np.square:
            return self * self
        if ufunc is np.vecdot:
            return np.sum(operands[0] * operands[1], axis=-1)
        values = [one.value if isinstance(one, Traced) else np.float64(one) for one in operands]
        shape = ufunc(*(np.ones(np.shape(one)) for one in operands)).shape
        return Traced(ufunc(*values), shape)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function is np.shape:
            return self.shape
        if function is np.concatenate:
            value = function([one.value for one in given[0]], **options)
            return Traced(
                value, function([np.ones(one.shape) for one in given[0]], **options).shape
            )
        if function is np.reshape:
            value = self.value.then("Reshape", given[1])
        elif function is np.transpose:
            value = self.value.then("Transpose", perm=given[1])
        elif function is np.cumsum:
            value = self.value.then("CumSum", options["axis"])
        else:
            value = function(self.value, *given[1:], **options)
        return Traced(value, function(np.ones(self.shape), *given[1:], **options).shape)

    def __getitem__(self, index: tuple[Any, slice]) -> "Traced":
        """Along the last axis."""
        start, stop, _ = index[-1].indices(self.shape[-1])
        value = self.value.then("Slice", [start], [stop], [-1])
        return Traced(value, (*self.shape[:-1], stop - start))


@dataclass(frozen=True, eq=False)
class TracedComplex:
    """ONNX has no complex numbers. These can be sliced, scaled and measured."""

    real: Any
    imag: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.real.shape

    def __getitem__(self, index: tuple[Any, slice]) -> "TracedComplex":
        return TracedComplex(self.real[index], self.imag[index])

    def __mul__(self, factors: Traced) -> "TracedComplex":
        return TracedComplex(self.real * factors, self.imag * factors)

    def __abs__(self) -> Any:
        return np.sqrt(self.real * self.real + self.imag * self.imag)
