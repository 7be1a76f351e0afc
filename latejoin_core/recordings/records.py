"""One recording as rows of features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import counted
from latejoin_core.recordings.clocks import Timing
from latejoin_core.recordings.columns import Recording
from latejoin_core.recordings.fault_lines import Analysis, ShortWindow, slowest_speed
from latejoin_core.recordings.formulas import MOST_HELD, extract_by_block, feature_names
from latejoin_core.recordings.machine import Line
from latejoin_core.recordings.options import Options
from latejoin_core.recordings.recipe import Extraction, line_features
from latejoin_core.recordings.spectra import Reader
from latejoin_core.recordings.speeds import Tachometer, tachometer_of
from latejoin_core.recordings.waveform import Stretch, Waveform, waveform_of

_SAMPLES_AT_ONCE = 2**15  # of all channels: few enough to stay in the processor's cache
_BYTES_PER_SAMPLE = 130  # of a record or a piece that is taken whole
_STEADY = 0.02  # the two halves of a record differ by less in speed


@dataclass(frozen=True, eq=False)
class Rows:
    features: tuple[str, ...]
    values: np.ndarray
    spans: np.ndarray  # (records, 2) where each lies among the file's own samples
    speeds: np.ndarray | None = None  # (records, 2) as stated and as found, for fault lines
    turns: float = np.inf  # of the shaft, in the slowest record


@dataclass(frozen=True, eq=False)
class Records:
    """The rows, and what the `Waveform` tells of how they were read."""

    rows: Rows
    recipe: Extraction
    own_rate: float | None
    timing: Timing
    reasons: dict[str, str]
    unused: list[str]
    warnings: list[str]


def records_of(recording: Recording, options: Options, file: str = "") -> Records:
    waveform, tachometer = opened_waveform(recording, options, file)
    if tachometer:
        rows = _of_lines(waveform, options.lines, tachometer, recording.warnings)
    else:
        rows = _of_channels(waveform)
    facts = waveform.recipe, waveform.own_rate, waveform.timing, waveform.reasons, waveform.unused
    return Records(rows, *facts, recording.warnings)


def opened_waveform(
    recording: Recording, options: Options, file: str
) -> tuple[Waveform, Tachometer | None]:
    if options.speed is None:
        return waveform_of(recording, options), None
    tachometer, columns = tachometer_of(recording, options.speed, file)
    return waveform_of(replace(recording, columns=columns), options), tachometer


def _of_channels(waveform: Waveform) -> Rows:
    recipe = waveform.recipe
    channels = len(recipe.channels)
    if len(feature_names(recipe)) > limits.MAX_FEATURES:
        raise InputError(
            f"has too many channels: {channels:,}. Make each sample a row, or use --channels."
        )
    size = waveform.stretches[0].size
    if recipe.periodogram and size * channels > MOST_HELD:
        limits.check_memory("it", _BYTES_PER_SAMPLE * size * channels)
    values = [
        extract_by_block(read, size, recipe)
        for stretch in waveform.stretches
        for read in _batches(stretch, range(len(stretch.spans)), channels)
    ]
    spans = np.concatenate([stretch.spans for stretch in waveform.stretches])
    return Rows(feature_names(recipe), np.concatenate(values), spans)


def _of_lines(
    waveform: Waveform, lines: tuple[Line, ...], tachometer: Tachometer, warnings: list[str]
) -> Rows:
    rate = waveform.recipe.rate
    if not rate:
        raise InputError("states no rate, which is needed to find its lines. Give it with --rate.")
    size = waveform.stretches[0].size
    channels = len(waveform.recipe.channels)
    slowest = slowest_speed(lines, size, rate)
    shares = [stretch.spans / waveform.length for stretch in waveform.stretches]
    speeds = [np.array([tachometer(*share) for share in own]) for own in shares]
    stated = np.concatenate(speeds)
    is_fast_enough = stated >= slowest
    if not stated.any():
        raise InputError("has no speed above 0, so it has no lines.")
    if not is_fast_enough.any():
        raise ShortWindow(lines, size, rate, stated.max())

    measured = list[np.ndarray]()
    for stretch, own in zip(waveform.stretches, speeds, strict=True):
        for speed, run in groupby(range(len(own)), key=own.__getitem__):
            if speed >= slowest:
                first, *others = run
                analysis = Analysis.of(lines, size, rate, speed)
                limits.check_memory("it", _BYTES_PER_SAMPLE * analysis.pieces[0][1] * channels)
                batches = _batches(stretch, range(first, first + 1 + len(others)), channels)
                measured += map(analysis.measure, batches)
    values = np.concatenate(measured)

    if slow := int((~is_fast_enough).sum()):
        warnings.append(
            f"left out {counted(slow, 'window')} in which the speed is unknown or below "
            f"{slowest:,.0f} rpm. A longer --window takes lower speeds."
        )
    kept_shares = np.concatenate(shares)[is_fast_enough]
    if unsteady := sum(not _is_steady(tachometer, *share) for share in kept_shares):
        warnings.append(
            f"the speed changes within {counted(unsteady, 'record')}. That blurs the lines, so a "
            "fault may go unseen there. A shorter --window helps."
        )
    spans = np.concatenate([stretch.spans for stretch in waveform.stretches])[is_fast_enough]
    stated = stated[is_fast_enough]
    features = line_features(line.name for line in lines)
    found = stated * values[:, -1]
    turns = stated.min() / 60 * size / rate
    return Rows(features, values[:, :-1], spans, np.c_[stated, found], turns)


def _is_steady(tachometer: Tachometer, start: float, stop: float) -> bool:
    middle = (start + stop) / 2
    early = tachometer(start, middle)
    return abs(tachometer(middle, stop) - early) <= _STEADY * early


def _batches(stretch: Stretch, records: range, channels: int) -> Iterator[Reader]:
    """Readers of several short records at once, or of one long one."""
    size = stretch.size
    step = max(1, _SAMPLES_AT_ONCE // (size * channels))

    def reader(batch: range) -> Reader:
        start = batch.start * size
        if len(batch) == 1:
            return lambda span: stretch.read((start + span[0], start + span[1]))[None]
        samples = stretch.read((start, batch.stop * size))
        windows = samples.reshape(channels, -1, size).swapaxes(0, 1)
        return lambda span: windows[..., slice(*span)]

    return (reader(records[at : at + step]) for at in range(0, len(records), step))
