"""Message contents as Flower's records."""

import io
import json
from functools import lru_cache
from typing import TypeVar

import numpy as np
from flwr.app import Array, ArrayRecord, Message, RecordDict

from latejoin_core.packing import check, put_together, take_apart

T = TypeVar("T")

CONTENTS, FACTS = "contents", "facts.json"


def pack(value: object) -> ArrayRecord:
    """One record: each array under its dotted path, and everything else as JSON bytes."""
    facts, arrays = take_apart(value)
    arrays[FACTS] = np.frombuffer(json.dumps(facts).encode(), dtype=np.uint8)
    return ArrayRecord({name: _encode(array) for name, array in arrays.items()})


def unpack(kind: type[T], record: ArrayRecord) -> T:
    """Raises ValueError unless the record holds a well-formed `kind` with finite numbers."""
    try:
        arrays = {name: _decode(array) for name, array in record.items()}
        return put_together(kind, json.loads(arrays.pop(FACTS).tobytes()), arrays)
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"it cannot be decoded ({error!r})") from None


def content(value: object) -> RecordDict:
    return RecordDict({CONTENTS: pack(value)})


def read(kind: type[T], message: Message) -> T:
    return unpack(kind, message.content.array_records.get(CONTENTS) or ArrayRecord())


def _encode(array: np.ndarray) -> Array:
    data = _header(array.dtype, array.shape) + np.ascontiguousarray(array).data
    return Array(dtype=array.dtype.str, shape=array.shape, stype="numpy.ndarray", data=data)


def _decode(array: Array) -> np.ndarray:
    """A read-only view. Sizes come from the bytes received, never from what they claim."""
    dtype, shape = np.dtype(array.dtype), tuple(array.shape)
    header = _header(dtype, shape)
    check(array.data.startswith(header), "an array is not what it says it is")
    return np.frombuffer(array.data, dtype, offset=len(header)).reshape(shape)


@lru_cache(maxsize=1024)
def _header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    """Flower's arrays are .npy bytes. Writing and parsing each header anew outweighs training."""
    header = io.BytesIO()
    described = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, described)
    return header.getvalue()
