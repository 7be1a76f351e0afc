"""Every recording of a folder as rows of features, under one recipe."""

import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from warnings import catch_warnings, filterwarnings

import numpy as np
import pandas as pd

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import counted, feature_key, listing, printable, quoted
from latejoin_core.recordings.folders import LABEL_SOURCES, File, files_in
from latejoin_core.recordings.formats import READERS, Recording
from latejoin_core.recordings.formulas import PROFILE_PARTS, extract, feature_names
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.session.progress import Event, Listener, ignore

SHORTEST_WINDOW = 2 * PROFILE_PARTS
# A rate taken from a rounded time column is good to three digits.
_RATE_TOLERANCE = 0.005
# Bridging more than this would put our straight lines into the spectrum.
_MOST_MISSING = 0.01
_SAMPLES_AT_ONCE = 2**17  # of all channels: few enough to stay in the processor's cache
_MOST_WORKERS = 8
_MOST_WARNINGS = 20


@dataclass(frozen=True)
class Options:
    """What the user chose. `channels` are a bundle's, if there is one."""

    window: int | None = None
    rate: float | None = None
    label_from: str = "folder"
    encoding: str | None = None
    channels: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        is_whole = isinstance(self.window, int | np.integer)
        if self.window is not None and not (is_whole and self.window >= SHORTEST_WINDOW):
            raise InputError(f"A window is a whole number of samples, at least {SHORTEST_WINDOW}.")
        if self.rate is not None and not 0 < self.rate < limits.MAX_MAGNITUDE:
            raise InputError("The rate is the number of samples a second, which is above 0.")
        if self.label_from not in LABEL_SOURCES:
            raise InputError(f"Labels come from one of {listing(LABEL_SOURCES)}.")


@dataclass(frozen=True, eq=False)
class _Rows:
    file: File
    recipe: Extraction
    values: np.ndarray
    warnings: list[str]


def extract_folder(
    source: Path, options: Options, listener: Listener = ignore
) -> tuple[pd.DataFrame, list[str]]:
    """The columns `file`, `label` if any file has one, and the features; and warnings."""
    good, warnings, records = list[_Rows](), list[str](), 0
    with files_in(source, options.encoding) as everything, catch_warnings():
        filterwarnings("ignore", r"Chunk \(non-data\)")  # field recorders add notes to a WAV file
        files = [file for file in everything if _suffix(file)]
        if not files:
            kinds = listing(READERS, len(READERS))
            raise InputError(f"{printable(str(source))} holds no recording. They end in {kinds}.")
        others = [str(file.path) for file in everything if not _suffix(file)]
        for done, result in enumerate(_in_parallel(files, options), start=1):
            listener(Event("recordings", done, len(files)))
            if isinstance(result, str):
                warnings.append(result)
            else:
                good.append(result)
                limits.check_records(source.name, records := records + len(result.values))
    if not good:
        raise InputError(f"No recording in {printable(str(source))} can be used. {warnings[0]}")
    votes = Counter(map(_kind, good))
    recipe = next(rows.recipe for rows in good if _kind(rows) == votes.most_common(1)[0][0])
    kept = []
    for rows in good:
        if problem := _mismatch(rows.recipe, recipe):
            warnings.append(f"{printable(str(rows.file.path))} {problem}, as most files have.")
        else:
            kept.append(rows)
    warnings = [f"left out: {problem}" for problem in warnings]
    if others:
        warnings.append(
            f"left out {counted(len(others), 'file')} of another kind: {listing(others)}."
        )
    notes = [note for rows in kept for note in rows.warnings]
    warnings += notes[:_MOST_WARNINGS]
    if len(notes) > _MOST_WARNINGS:
        warnings.append(
            f"and {len(notes) - _MOST_WARNINGS:,} more remarks on files that were read."
        )
    return _frame(kept, recipe, options), warnings


def _frame(kept: list[_Rows], recipe: Extraction, options: Options) -> pd.DataFrame:
    values = np.concatenate([rows.values for rows in kept])
    frame = pd.DataFrame(values, columns=feature_names(recipe), copy=False)
    files = [rows.file for rows in kept for _ in rows.values]
    frame.insert(0, "file", [str(file.path) for file in files])
    labels = {rows.file: rows.file.label(options.label_from) for rows in kept}
    if any(labels.values()):
        frame.insert(1, "label", [labels[file] for file in files])
    return frame


def _in_parallel(files: list[File], options: Options) -> Iterator[_Rows | str]:
    """Threads do, since Arrow and NumPy release the interpreter. Each holds one recording."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS))
    try:
        yield from pool.map(partial(_rows_or_problem, options=options), files)
    finally:
        pool.shutdown(cancel_futures=True)


def _rows_or_problem(file: File, options: Options) -> _Rows | str:
    name = str(file.path)
    try:
        with file.open() as stream:
            recording = READERS[_suffix(file)](stream, name, options.encoding)
    except InputError as error:
        return str(error)
    except Exception as error:  # the libraries raise nearly every kind for a damaged file
        return f"{printable(name)} is damaged ({printable(str(error) or type(error).__name__)})."
    try:
        return _rows(file, recording, options)
    except InputError as error:
        return f"{printable(name)} {error}"


def _rows(file: File, recording: Recording, options: Options) -> _Rows:
    own = {feature_key(name): name for name in recording.channels}
    if not own:
        raise InputError("has no channel of numbers.")
    # Sorted, so that the order of a file's columns does not matter.
    ordered = sorted(own, key=lambda key: (len(key), key))
    # A bundle that knows no rate counts frequencies in samples, whatever the file says.
    rate = options.rate or (None if options.channels else recording.rate)
    recipe = Extraction(
        options.channels or tuple(map(own.__getitem__, ordered)), options.window, rate
    )
    found = Extraction(tuple(own.values()), options.window, rate and (recording.rate or rate))
    if problem := _mismatch(found, recipe):
        raise InputError(f"{problem}.")
    if len(feature_names(recipe)) > limits.MAX_FEATURES:
        raise InputError(f"has too many channels: {len(own):,}. A sample should be a row.")
    columns = [recording.channels[own[feature_key(name)]] for name in recipe.channels]
    length, needed = len(columns[0]), options.window or SHORTEST_WINDOW
    if any(len(column) != length for column in columns):
        raise InputError("has channels of different lengths.")
    if length < needed:
        raise InputError(f"has {counted(length, 'sample')}, too few for a window of {needed:,}.")
    samples, window = np.array(columns, dtype=np.float64), options.window or length
    for name, channel in zip(recipe.channels, samples, strict=True):
        if count := _bridge_gaps(channel, name):
            gaps = f"{counted(count, 'missing sample')} of {quoted(name)}"
            recording.warnings.append(f"{printable(str(file.path))}: bridged {gaps}.")
    windows = samples[:, : length - length % window].reshape(len(own), -1, window).swapaxes(0, 1)
    step = max(1, _SAMPLES_AT_ONCE // (window * len(own)))
    values = [extract(windows[at : at + step], rate) for at in range(0, len(windows), step)]
    return _Rows(file, recipe, np.concatenate(values), recording.warnings)


def _bridge_gaps(channel: np.ndarray, name: str) -> int:
    """Fill missing samples in place with straight lines, and count them."""
    missing = ~(np.abs(channel) <= limits.MAX_MAGNITUDE)
    if missing.mean() > _MOST_MISSING:
        raise InputError(f"lacks {missing.mean():.0%} of the samples of {quoted(name)}.")
    if len(gaps := np.flatnonzero(missing)):
        channel[gaps] = np.interp(gaps, np.flatnonzero(~missing), channel[~missing])
    return len(gaps)


def _mismatch(found: Extraction, wanted: Extraction) -> str:
    if {*map(feature_key, found.channels)} != {*map(feature_key, wanted.channels)}:
        return f"has the channels {listing(found.channels)}, not {listing(wanted.channels)}"
    if abs((found.rate or 0) - (wanted.rate or 0)) > _RATE_TOLERANCE * (wanted.rate or 0):
        rates = [f"{one.rate:g} Hz" if one.rate else "unstated" for one in (found, wanted)]
        return f"has the rate {rates[0]}, not {rates[1]}"
    return ""


def _kind(rows: _Rows) -> Extraction:
    return replace(rows.recipe, channels=tuple(map(feature_key, rows.recipe.channels)))


def _suffix(file: File) -> str:
    return next((suffix for suffix in READERS if file.path.name.lower().endswith(suffix)), "")
