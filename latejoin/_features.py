"""`latejoin.features`."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError, warn
from latejoin_core.files import PathLike
from latejoin_core.recordings.extraction import extract_recordings
from latejoin_core.recordings.options import Options, channel_list
from latejoin_core.tables.choices import chosen


def features(
    folder: PathLike | np.ndarray,
    window: int | None = None,
    rate: float | None = None,
    *,
    label_from: str | int = "folder",
    channels: Sequence[str | int] | None = None,
    time: str | int | None = None,
) -> pd.DataFrame:
    """Turn recordings into a table with the columns `file`, `label` and the features.

    Args:
        folder: A text, WAV, NumPy, MATLAB, HDF5, TDMS or UFF file, or a folder or zip archive of
            them. Or an array of samples × channels, which gives the features alone.
        window: The samples in one record. Unset: each recording is one record.
        rate: Samples a second, for files that do not say.
        label_from: `folder` that holds the file, the folder at a level from 1 (the outermost), the
            file's `name`, or its `prefix`, which is the name without a closing number. If no file
            gets a label, there is no such column.
        channels: The sensors, by name or by position from 1. Unset: every column of numbers that
            neither counts nor stands still.
        time: The column of times, by name or position, or "none". Unset: it is detected.

    A file that cannot be used is left out and named in a warning.
    """
    if not isinstance(folder, str | os.PathLike | np.ndarray):
        raise InputError(f"Recordings are a path or a NumPy array, not {type(folder).__name__}.")
    place = "" if isinstance(folder, np.ndarray) else folder
    if channels is None or isinstance(channels, str):
        channels = channel_list(channels or chosen("channels", place))
    clock = chosen("time", place) if time is None else str(time)
    names, encoding = tuple(map(str, channels)), chosen("encoding", place)
    options = Options(window, rate, str(label_from), encoding, names, clock)
    extracted = extract_recordings(folder, options)
    warn(extracted.warnings())
    return extracted.frame.drop(columns=["file"] * isinstance(folder, np.ndarray))
