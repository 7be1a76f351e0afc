"""Every recording of a folder as rows of features, under one recipe."""

import os
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from latejoin_core import limits
from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.files import PathLike
from latejoin_core.names import counted, feature_key, listing, printable
from latejoin_core.recordings.arrays import array_columns
from latejoin_core.recordings.channels import IDLE
from latejoin_core.recordings.columns import Recording
from latejoin_core.recordings.extracted import Extracted
from latejoin_core.recordings.fault_lines import ShortWindow
from latejoin_core.recordings.folders import File, files_in
from latejoin_core.recordings.formats import READERS, is_recording, opened
from latejoin_core.recordings.machine import samples_in
from latejoin_core.recordings.options import Options
from latejoin_core.recordings.recipe import Extraction, in_order
from latejoin_core.recordings.records import Records, records_of
from latejoin_core.recordings.resampling import serves

_MOST_WORKERS = 8
_WORKING_BYTES = 2**23
_MOST_RATES = 20  # that stand for election


class Problem(NamedTuple):
    """Why a file is left out."""

    message: str
    needed_seconds: float = 0  # the window that would do, if this one is too short for its lines


def extract_recordings(source: PathLike | np.ndarray, options: Options) -> Extracted:
    # Once it has freed a block of this size, glibc keeps as much. It would otherwise hand each
    # window's arrays back to the system, and fetching them again takes a third of the time.
    np.empty(_WORKING_BYTES, np.uint8)
    if isinstance(source, np.ndarray):
        return _of_array(source, options)
    return _of_files(Path(source).expanduser(), options)


def _of_files(source: Path, options: Options) -> Extracted:
    """Each file is read as it comes. One that differs from the common recipe is read again."""
    with files_in(source, options.encoding) as everything:
        files = [file for file in everything if is_recording(file) or source.name == str(file.path)]
        if not files:
            kinds = listing(READERS, len(READERS))
            raise InputError(f"{printable(str(source))} holds no recording. They end in {kinds}.")
        problems = list[Problem]()
        read = _read_all(files, options, problems)
        if read and not (options.recipe or options.lines):
            recipe, read = _agreed(read, options, problems)
            again = [file for file in read if read[file].recipe != recipe]
            reread = _read_all(again, replace(options, recipe=recipe), problems)
            read = {file: reread.get(file, read[file]) for file in read}
            read = {file: records for file, records in read.items() if records.recipe == recipe}
    if not read:
        nothing = f"No recording in {printable(str(source))} can be used. " * (len(files) > 1)
        raise InputError(nothing + max(problems, key=lambda one: one.needed_seconds).message)
    warnings = [f"left out: {problem.message}" for problem in problems]
    if others := sorted({str(file.path) for file in {*everything} - {*files}}):
        count = counted(len(others), "file")
        warnings.append(f"left out {count} of another kind: {listing(others)}.")
    return Extracted({file.path: one for file, one in read.items()}, options, warnings)


def _of_array(array: np.ndarray, options: Options) -> Extracted:
    """Samples × channels, or records × samples × channels. Every column is a channel."""
    if not 1 <= array.ndim <= 3 or not array.size or array.dtype.kind not in "fiub":
        raise InputError("An array of samples holds real numbers: samples × channels.")
    signals = array if array.ndim == 3 else array.reshape(1, len(array), -1)
    wanted = options.recipe.channels if options.recipe else ()
    if not (options.channels or options.lines):
        places = [str(at + 1) for at in range(signals.shape[2]) if str(at + 1) != options.time]
        if wanted and len(wanted) != len(places):
            raise InputError(
                f"The array has {counted(len(places), 'column')}, but the bundle has "
                f"{options.recipe}. Give one column for each channel, in that order."
            )
        options = replace(options, channels=tuple(places))
    read = {}
    for at, signal in enumerate(signals):
        name = f"array {at + 1}" if array.ndim == 3 else "array"
        columns = [one for own in signal.T for one in array_columns("", own)]
        try:
            records = records_of(Recording(columns), options)
        except InputError as error:
            raise InputError(f"The {name} {error}") from None
        read[PurePosixPath(name)] = records
    return Extracted(read, replace(options, label_from=None), [])


def _read_all(files: list[File], options: Options, problems: list[Problem]) -> dict[File, Records]:
    """Threads do, since Arrow and NumPy release the interpreter. Each holds a block or two."""
    pool, read, count = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS)), {}, 0
    try:
        results = (pool.map if len(files) > 1 else map)(partial(_read, options=options), files)
        for done, (file, result) in enumerate(zip(files, results, strict=True), start=1):
            doing(f"recordings, {done:,} of {len(files):,}", done / len(files))
            if isinstance(result, Problem):
                problems.append(result)
            else:
                read[file] = result
                limits.check_records("the folder", count := count + len(result.rows.values))
    finally:
        pool.shutdown(cancel_futures=True)
    return read


def _read(file: File, options: Options) -> Records | Problem:
    name = printable(str(file.path))
    try:
        with opened(file, options) as recording:
            try:
                return records_of(recording, options, file.path.name)
            except ShortWindow as error:
                return Problem(f"{name} {error}", error.seconds)
            except InputError as error:
                return Problem(f"{name} {error}")
    except InputError as error:
        return Problem(str(error))
    except MemoryError:
        raise
    except Exception as error:  # the libraries raise nearly every kind for a damaged file
        fault = "cannot be read" if getattr(error, "errno", None) else "is damaged"
        return Problem(f"{name} {fault} ({printable(str(error) or type(error).__name__)}).")


def _agreed(
    read: dict[File, Records], options: Options, problems: list[Problem]
) -> tuple[Extraction, dict[File, Records]]:
    """The channels and the rate that most files have, and those files."""
    kinds = {file: _keys(_offered(records)) for file, records in read.items()}
    kind = Counter(kinds.values()).most_common(1)[0][0]
    usual = _offered(next(read[file] for file in read if kinds[file] == kind))
    alike = [one for file, one in read.items() if options.channels or kinds[file] == kind]
    rate = options.resample or options.rate or _commonest_rate(alike)
    kept = {}
    for file, one in read.items():
        name = printable(str(file.path))
        own = one.recipe.rate
        if not options.channels and kinds[file] != kind:
            problem = (
                f"{name} has the channels {listing(_offered(one))}, not {listing(usual)} as most "
                "files have. To take it too, choose by position with --channels."
            )
            problems.append(Problem(problem))
        elif own == rate or one.timing.agrees(rate) or (own and rate and serves(own, rate)):
            kept[file] = one
        else:
            ours, theirs = (f"{each:g} Hz" if each else "unstated" for each in (own, rate))
            remedy = f"--resample {own:g}" if own and rate else "the rate of all with --rate"
            problem = (
                f"{name} has the rate {ours}, not {theirs} as most files have. To take it too, "
                f"pass {remedy}."
            )
            problems.append(Problem(problem))
    first = next(iter(kept.values())).recipe
    if not options.channels:  # a sensor that is dead in some files is still a sensor
        live = _keys(name for one in kept.values() for name, why in one.reasons.items() if not why)
        channels = in_order([name for name in usual if feature_key(name) in live] or usual)
    elif len({_keys(one.recipe.channels) for one in kept.values()}) > 1:
        channels = tuple(f"column {one}" if one.isdecimal() else one for one in options.channels)
    else:
        channels = first.channels
    time = next(filter(None, (one.recipe.time for one in kept.values())), None)
    return Extraction(channels, samples_in(options.window, rate), rate, time), kept


def _commonest_rate(read: list[Records]) -> float | None:
    rates = Counter(one.recipe.rate for one in read)
    timings = Counter(replace(one.timing, gaps=()) for one in read)
    support = {
        rate: sum(count for timing, count in timings.items() if timing.agrees(rate))
        for rate, _ in rates.most_common(_MOST_RATES)
    }
    return max(support, key=support.__getitem__)


def _offered(records: Records) -> list[str]:
    return [name for name, reason in records.reasons.items() if reason in ("", *IDLE)]


def _keys(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(feature_key, names))
