"""Frozen dataclasses as JSON facts plus named arrays: the form of messages and of archives."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, PlainValidator, TypeAdapter, ValidationError, ValidationInfo

T = TypeVar("T")

_PLAIN = {str, int, float, bool, type(None)}


def _look_up(name: object, info: ValidationInfo) -> np.ndarray:
    array = (info.context or {}).get(name) if isinstance(name, str) else None
    if array is None:
        raise ValueError("the array is missing")
    if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
        raise ValueError("the array holds values that are not finite numbers")
    return array


Array = Annotated[np.ndarray, PlainValidator(_look_up)]


def take_apart(value: object) -> tuple[Any, dict[str, np.ndarray]]:
    """Return facts in which each array is replaced by its dotted path, and the arrays by path."""
    arrays: dict[str, np.ndarray] = {}

    def visit(part: Any, path: str) -> Any:
        if isinstance(part, np.ndarray):
            arrays[path[1:]] = part
            return path[1:]
        if isinstance(part, tuple | list):
            if all(type(item) in _PLAIN for item in part):
                return list(part)
            return [visit(item, f"{path}.{index}") for index, item in enumerate(part)]
        if dataclasses.is_dataclass(part):
            part = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
        if isinstance(part, dict):
            return {
                name: item if type(item) in _PLAIN else visit(item, f"{path}.{name}")
                for name, item in part.items()
            }
        if isinstance(part, BaseModel):
            return part.model_dump(mode="json")
        return part.item() if isinstance(part, np.generic) else part

    return visit(value, ""), arrays


def put_together(kind: type[T], facts: object, arrays: Mapping[str, np.ndarray]) -> T:
    """Undo `take_apart`. Raises ValueError on a wrong type, shape or non-finite number."""
    try:
        return _adapter(kind).validate_python(facts, context=arrays)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "contents"
        raise ValueError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def check_shape(name: str, array: np.ndarray, *shape: int | None) -> None:
    """Raise ValueError unless the array has this shape; None stands for any length."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    check(fits, f"{name} has shape {array.shape} where {shape} is needed")


def check(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
