"""One file's channels and rate: CSV, WAV, NumPy and TDMS."""

import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec

import numpy as np

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, printable
from latejoin_core.tables import instruments
from latejoin_core.tables.delimited import delimited_sheet
from latejoin_core.tables.features import read_features
from latejoin_core.tables.headers import Request, tidy_headers
from latejoin_core.tables.layout import Rows, numbers_in

_RATE_NAME = r"(?:sampl\w*[ _]?(?:rate|freq\w*)|rate|fs)"
_STATED_RATE = re.compile(
    rf"(?i)\W*{_RATE_NAME}\W*?(k?hz)?\W+(\d+(?:[.,]\d+)?(?:e\+?\d+)?) ?(k?hz)?\W*"
)
_UNIT = re.compile(
    r"(?i)\s*([\[(].*[\])]|[mµuk]?([vasgn]|pa|volts?|sec\w*)|m?m(/s[²2^]*)?|°?c|-|)\s*"
)
_SECONDS = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}
_CLOCK = re.compile(
    r"(?:(t|time|zeit|temps|timestamp|x_value|seconds?)|index|idx|n|#|record|samples?(?: no\.?)?)"
    rf"(?:[\W_]+({'|'.join(_SECONDS)})\W*)?"
)


@dataclass
class Recording:
    channels: dict[str, np.ndarray]
    rate: float | None = None
    warnings: list[str] = field(default_factory=list)


def _text(stream: io.BufferedReader, name: str, encoding: str | None) -> Recording:
    request = Request(name, None, None, (), False, is_waveform=True)
    stated: list[re.Match[str]] = []

    def layout(head: Rows, request: Request) -> tuple[list[str], int, list[str]]:
        headers, start = _header(head, request)
        stated.extend(filter(None, (_STATED_RATE.fullmatch(" ".join(row)) for row in head[:start])))
        return headers, start, []

    sheet = delimited_sheet(stream, request, encoding, layout)
    positions, values = read_features(sheet, request)
    channels = {sheet.headers[at]: column for at, column in zip(positions, values.T, strict=True)}
    recording = _without_clocks(channels)
    for match in stated:
        scale = 1000 if (match[1] or match[3] or "").lower() == "khz" else 1
        recording.rate = scale * float(match[2].replace(",", "."))
    recording.warnings = [f"{printable(name)}: {note}" for note in sheet.warnings]
    return recording


def _header(head: Rows, request: Request) -> tuple[list[str], int]:
    """The samples are the closing run of like rows. Their names, if any, stand just above."""
    shapes = {at: numbers_in(row) for at, row in enumerate(head) if any(map(str.strip, row))}
    usual = np.bincount([count for count in shapes.values() if count] or [0]).argmax()
    # A line of the preamble may hold as many numbers as a sample, but it begins with a word.
    wordy = {at for at in shapes if re.match(r"[^\W\d_]|#", head[at][0].strip() or "0")}
    alike = [at for at in shapes if shapes[at] == usual]
    plain = [at for at in alike if at not in wordy] or alike
    if not usual:
        raise request.refusal("holds no samples.")
    known = instruments.header_row(head)
    start = next(at for at in plain if known is None or at > known)
    width = len(head[start])
    above = [at for at in shapes if at < start][::-1][:3]
    if known is not None:
        return tidy_headers(request.name, head[known]), start
    for row in (head[at] for at in above):
        is_units = len(above) > 1 and all(map(_UNIT.fullmatch, row))
        is_remark = _STATED_RATE.fullmatch(" ".join(row)) or (width == 1 and ":" in row[0])
        if len(row) >= width and not (any(row[width:]) or is_units or is_remark):
            return tidy_headers(request.name, row), start
    if (
        width == 2
        and above
        and all(row[-1].isdigit() and "." not in row[0] for row in head[start:] if row)
    ):
        raise request.refusal(
            "may hold two channels, or one with decimal commas. Name both, or use decimal points."
        )
    return [f"channel {at + 1}" for at in range(width)], start


def _without_clocks(channels: dict[str, np.ndarray]) -> Recording:
    """A time or an index is no channel: it rises, and is so named or comes first in even steps."""
    kept, rate = {}, None
    for at, (name, values) in enumerate(channels.items()):
        named, steps = _CLOCK.fullmatch(feature_key(name)), np.diff(values)
        step = float(steps.mean()) if len(steps) else 0.0
        is_rising = step > 0 and (steps >= 0).all()
        is_even = is_rising and np.allclose(steps, step, rtol=0.05, atol=0)
        if not (named and is_rising) and not (at == 0 and is_even and len(channels) > 1):
            kept[name] = values
        elif named and (named[2] or (named[1] and step < 1)):  # whole steps could be any unit
            # Clocks are rounded and jitter, and every site must arrive at the same rate.
            rate = float(f"{1 / (step * _SECONDS[named[2] or 's']):.3g}")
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
            rate = float(array.item()) if re.fullmatch(_RATE_NAME, key.lower()) else rate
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
