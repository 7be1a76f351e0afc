"""Message contents as Flower's records."""

import json
from typing import TypeVar

import numpy as np
from flwr.app import Array, ArrayRecord, Message, RecordDict

from latejoin_core.packing import put_together, take_apart

T = TypeVar("T")

CONTENTS, FACTS = "contents", "facts.json"


def pack(value: object) -> ArrayRecord:
    """One record: each array under its dotted path, and everything else as JSON bytes."""
    facts, arrays = take_apart(value)
    arrays[FACTS] = np.frombuffer(json.dumps(facts).encode(), dtype=np.uint8)
    return ArrayRecord({name: Array(array) for name, array in arrays.items()})


def unpack(kind: type[T], record: ArrayRecord) -> T:
    """Raises ValueError unless the record holds a well-formed `kind` with finite numbers."""
    try:
        arrays = {name: array.numpy() for name, array in record.items()}
        return put_together(kind, json.loads(arrays.pop(FACTS).tobytes()), arrays)
    except (KeyError, TypeError, EOFError, OSError, MemoryError, RecursionError) as error:
        raise ValueError(f"it cannot be decoded ({error!r})") from None


def content(value: object) -> RecordDict:
    return RecordDict({CONTENTS: pack(value)})


def read(kind: type[T], message: Message) -> T:
    return unpack(kind, message.content.array_records.get(CONTENTS) or ArrayRecord())
