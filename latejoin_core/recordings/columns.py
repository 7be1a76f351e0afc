"""What every format hands over: columns that are read a block at a time."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

Span = tuple[int, int]  # of samples: the first, and the one after the last

BLOCK = 2**17  # samples
IN_MEMORY = 2**24  # bytes. What is unpacked or parsed beyond this goes to a temporary file.
UNCLOSED = "it was not closed or is incomplete, and is read as far as it goes."
UFF_SUFFIXES = (".uff", ".unv", ".uff58", ".uff58b")
_BYTES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Source:
    """An open file. What a reader opens besides stays open in `held`."""

    stream: io.BufferedReader
    name: str
    encoding: str | None
    wanted: int  # the channels that are asked for: 0 for any, 1 for the first alone, or else 2
    held: ExitStack
    location: Path | None  # on disk; None within an archive


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # "" if the file gives none
    length: int = 0
    fetch: Callable[[slice], Any] = np.empty(0).__getitem__
    unit: str = ""
    rate: float | None = None  # if the file states one
    unfit: str = ""  # why it is no channel, such as "text"
    error: str = ""  # what is wrong in it, which matters only if it is chosen

    def read(self, span: Span) -> np.ndarray:
        values = self.fetch(slice(*span))
        if values.dtype.kind == "M":
            values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return np.asarray(values, dtype=np.float64).ravel()

    def blocks(self) -> Iterator[np.ndarray]:
        return map(self.read, spans(0, self.length, BLOCK))


@dataclass
class Recording:
    columns: list[Column]
    stated_in: str = "the file's header"  # where the columns' rates stand
    warnings: list[str] = field(default_factory=list)
    numbers: dict[str, float] = field(default_factory=dict)  # single ones that it states, by name


def spans(start: int, stop: int, size: int) -> list[Span]:
    """The last one takes what is left over, so that none is short."""
    return list(pairwise([start, *range(start + size, stop - size + 1, size), stop]))


def strided(stream: IO[bytes], first: int, stride: int, dtype: Any) -> Callable[[slice], Any]:
    """Numbers that lie `stride` bytes apart. A memory map would come to hold the whole file."""

    def piece(span: Span) -> np.ndarray:
        count = span[1] - span[0]
        stream.seek(first + span[0] * stride)
        return np.ndarray(count, dtype, stream.read(count * stride), strides=stride).copy()

    most = max(1, _BYTES_AT_ONCE // stride)
    return lambda part: np.concatenate([*map(piece, spans(part.start, part.stop, most))])
