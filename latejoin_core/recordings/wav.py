"""WAV files. SciPy's reader takes a file whole, and only one whose lengths were closed."""

import io
import re
import struct

import numpy as np

from latejoin_core.recordings.columns import UNCLOSED, Column, Recording, Source, strided

_WHOLE, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_CHUNK_OR_END = re.compile(rb"\0?([A-Za-z_][\w ]{3}|ID3|TAG|\Z)")


def read_wav(source: Source) -> Recording:
    stream, chunks = source.stream, {}
    magic = stream.read(12)
    if magic[8:] != b"WAVE":
        raise ValueError("it is no WAV file")
    order = ">" if magic.startswith(b"RIFX") else "<"
    while (chunk := struct.unpack(f"{order}4sI", stream.read(8)))[0] != b"data":
        chunks[chunk[0]] = stream.read(chunk[1] + chunk[1] % 2)
    coding, channels, hertz, _, frame = struct.unpack_from(f"{order}HHIIH", chunks[b"fmt "])
    if coding == _EXTENSIBLE:
        (coding,) = struct.unpack_from(f"{order}I", chunks[b"fmt "], 24)
    if coding not in (_WHOLE, _FLOAT):
        raise ValueError("it is compressed; save it as PCM")
    stated = struct.unpack_from("<Q", chunks[b"ds64"], 8)[0] if b"ds64" in chunks else chunk[1]
    first, width = stream.tell(), frame // channels
    present = stream.seek(0, io.SEEK_END) - first
    stream.seek(first + min(stated, present))
    is_closed = stated <= present and _CHUNK_OR_END.match(stream.read(5))
    length, rate = (stated if is_closed else present) // frame, float(hertz)

    def channel(at: int) -> Column:
        fetch = strided(stream, first + at * width, frame, f"V{width}")
        return Column("", length, lambda part: _decoded(fetch(part), order, coding), rate=rate)

    return Recording([*map(channel, range(channels))], warnings=[UNCLOSED] * (not is_closed))


def _decoded(samples: np.ndarray, order: str, coding: int) -> np.ndarray:
    """Full scale is 1, whatever the bit depth."""
    width = samples.itemsize
    if coding == _FLOAT:
        return samples.view(f"{order}f{width}")
    if width == 1:
        return samples.view("u1") / 128 - 1
    if width == 3:
        padding = (1, 0) if order == "<" else (0, 1)
        samples, width = np.pad(samples.view("u1").reshape(-1, 3), [(0, 0), padding]), 4
    return samples.view(f"{order}i{width}") / 2.0 ** (8 * width - 1)
