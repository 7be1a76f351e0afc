"""One file's channels and rate: CSV, WAV, NumPy and TDMS."""

import io
import re
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import chain

import numpy as np

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.recordings.clocks import RATE_NAME, stamped_rate, without_clocks
from latejoin_core.recordings.preamble import Preamble
from latejoin_core.tables.delimited import delimited_sheet
from latejoin_core.tables.features import read_features
from latejoin_core.tables.headers import Request


@dataclass
class Recording:
    channels: dict[str, np.ndarray]
    rate: float | None = None
    warnings: list[str] = field(default_factory=list)


def _text(stream: io.BufferedReader, name: str, encoding: str | None) -> Recording:
    request, preamble = Request(name, None, None, (), False, is_waveform=True), Preamble()
    sheet = delimited_sheet(stream, request, encoding, preamble.layout)
    positions, values = read_features(sheet, request)
    channels = {sheet.headers[at]: column for at, column in zip(positions, values.T, strict=True)}
    recording = _without_clocks(channels, preamble.units)
    stamps = (sheet.columns[at] for at in sorted({*sheet.columns} - {*positions}))
    rates = chain([preamble.rate, recording.rate], map(stamped_rate, stamps))
    recording.rate = next(filter(None, rates), None)
    recording.warnings += [f"{printable(name)}: {note}" for note in sheet.warnings]
    return recording


def _without_clocks(channels: dict[str, np.ndarray], units: Mapping[str, str] = {}) -> Recording:
    kept, rate = without_clocks(channels, units)
    if all(re.fullmatch(r"channel \d+", name) for name in channels):
        kept = _numbered(list(kept.values()))
    return Recording(kept, rate)


def _numbered(columns: list[np.ndarray]) -> dict[str, np.ndarray]:
    return {f"channel {at + 1}": column for at, column in enumerate(columns)}


def _wav(stream: io.BufferedReader, name: str, encoding: str | None) -> Recording:
    from scipy.io import wavfile

    promised = int.from_bytes(stream.read(8)[4:], "little")
    if stream.seek(0, io.SEEK_END) < promised < 2**32 - 1:
        raise ValueError("it is cut off")
    stream.seek(0)
    rate, samples = wavfile.read(stream)
    values = samples.astype(np.float64).reshape(len(samples), -1)
    if samples.dtype.kind != "f":  # full scale is 1, whatever the bit depth
        half = 2.0 ** (8 * samples.dtype.itemsize - 1)
        values = values / half - (samples.dtype.kind == "u")
    return Recording(_numbered(list(values.T)), float(rate))


def _numpy(stream: io.BufferedReader, name: str, encoding: str | None) -> Recording:
    if zipfile.is_zipfile(stream):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        limits.check_unpacked(name, stream.seek(0, io.SEEK_END), unpacked)
    stream.seek(0)
    loaded = np.load(stream, allow_pickle=False)
    arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    channels, rate = dict[str, np.ndarray](), None
    for key, array in arrays.items():
        if array.dtype.names:
            channels |= {field: array[field] for field in array.dtype.names}
        elif array.size == 1:
            rate = float(array.item()) if re.fullmatch(RATE_NAME, key.lower()) else rate
        elif (array := array.squeeze()).ndim > 2:
            raise ValueError(f"an array has {array.ndim} dimensions")
        elif array.ndim == 1 and key and not key.startswith("arr_"):
            channels[key] = array
        else:  # time runs along the longer axis
            rows = np.atleast_2d(array.T if len(array) > array.shape[-1] else array)
            channels |= {f"channel {len(channels) + at + 1}": row for at, row in enumerate(rows)}
    recording = _without_clocks({key: a for key, a in channels.items() if a.dtype.kind in "fiub"})
    return Recording(recording.channels, rate or recording.rate)


def _tdms(stream: io.BufferedReader, name: str, encoding: str | None) -> Recording:
    if not find_spec("nptdms"):
        raise InputError(f"{printable(name)} needs the tdms extra: pip install npTDMS")
    from nptdms import TdmsFile

    file = TdmsFile.read(stream)
    if file.file_status.incomplete_final_segment:
        raise ValueError("it is cut off")
    found = [one for group in file.groups() for one in group.channels() if len(one)]
    found = [one for one in found if one.dtype.kind in "fiub"]
    is_distinct = len({one.name for one in found}) == len(found)
    names = [one.name if is_distinct else f"{one.group_name} {one.name}" for one in found]
    steps = {one.properties.get("wf_increment") for one in found} - {None, 0}
    if len(steps) > 1:
        raise ValueError("its channels have different rates")
    recording = _without_clocks({key: one[:] for key, one in zip(names, found, strict=True)})
    return Recording(recording.channels, round(1 / steps.pop(), 3) if steps else recording.rate)


READERS: dict[str, Callable[[io.BufferedReader, str, str | None], Recording]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".lvm", ".csv.gz", ".txt.gz"), _text),
    ".wav": _wav,
    ".npy": _numpy,
    ".npz": _numpy,
    ".tdms": _tdms,
}
