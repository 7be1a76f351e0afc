"""`latejoin.features`."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError, warn
from latejoin_core.files import PathLike
from latejoin_core.recordings.extraction import extract_recordings
from latejoin_core.recordings.machine import channel_list, lines_of, rate_of, speed_of, window_of
from latejoin_core.recordings.options import Options
from latejoin_core.tables.choices import chosen


def features(
    folder: PathLike | np.ndarray,
    window: int | str | None = None,
    rate: float | None = None,
    *,
    label_from: str | int = "folder",
    channels: Sequence[str | int] | None = None,
    time: str | int | None = None,
    resample: float | None = None,
    speed: float | str | None = None,
    lines: Mapping[str, float] | str | None = None,
) -> pd.DataFrame:
    """Turn recordings into a table with the columns `file`, `label` and the features.

    Args:
        folder: A text, WAV, NumPy, MATLAB, HDF5, TDMS or UFF file, or a folder or zip archive of
            them. Or an array of samples × channels, which gives the features alone.
        window: The samples in one record, or a time such as "1s".
            Unset: each recording is one record.
        rate: Samples a second, for files that do not say.
        label_from: `folder` that holds the file, the folder at a level from 1 (the outermost), the
            file's `name`, or its `prefix`, which is the name without a closing number. If no file
            gets a label, there is no such column.
        channels: The sensors, by name or by position from 1. Unset: every column of numbers that
            neither counts nor stands still.
        time: The column of times, by name or position, or "none". Unset: it is detected.
        resample: The rate to bring every recording to.
        speed: The shaft's turns a minute, the column or variable that holds them, or "name" for
            the number that ends each file's name. It may be several percent off.
        lines: Each fault's frequency in multiples of the shaft's, as {"outer": 3.585}. The table
            then holds only how far these stand out, which means the same on every machine.

    A file that cannot be used is left out and named in a warning.
    """
    if not isinstance(folder, str | os.PathLike | np.ndarray):
        raise InputError(f"Recordings are a path or a NumPy array, not {type(folder).__name__}.")
    place = "" if isinstance(folder, np.ndarray) else folder
    if channels is None or isinstance(channels, str):
        channels = channel_list(channels or chosen("channels", place))
    clock = chosen("time", place) if time is None else str(time)
    options = Options(
        window=window_of(window),
        rate=rate_of(rate),
        label_from=str(label_from),
        encoding=chosen("encoding", place),
        channels=tuple(map(str, channels)),
        time=clock,
        resample=rate_of(chosen("resample", place) if resample is None else resample),
        speed=speed_of(chosen("speed", place) if speed is None else speed),
        lines=lines_of(chosen("lines", place) if lines is None else lines),
    )
    extracted = extract_recordings(folder, options)
    warn(extracted.warnings())
    return extracted.features if isinstance(folder, np.ndarray) else extracted.frame
