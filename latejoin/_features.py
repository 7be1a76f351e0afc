"""`latejoin.features`."""

from pathlib import Path

import pandas as pd

from latejoin_core.errors import warn
from latejoin_core.files import PathLike
from latejoin_core.recordings.extraction import Options, extract_folder
from latejoin_core.tables.choices import chosen


def features(
    folder: PathLike,
    window: int | None = None,
    rate: float | None = None,
    *,
    label_from: str = "folder",
) -> pd.DataFrame:
    """Turn recordings into a table with the columns `file`, `label` and the features.

    Args:
        folder: A folder or a zip archive of CSV, WAV, NumPy or TDMS files.
        window: The samples in one record. Unset: each recording is one record.
        rate: Samples a second, for files that do not say.
        label_from: `folder` that holds the file, the file's `name`, or its `prefix`, which is the
            name without a closing number. If no file gets a label, there is no such column.

    A file that cannot be used is left out and named in a warning.
    """
    options = Options(window, rate, label_from, chosen("encoding", folder))
    table, warnings = extract_folder(Path(folder).expanduser(), options)
    warn(warnings)
    return table
