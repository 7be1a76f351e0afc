"""Writing results as CSV that is safe to open in a spreadsheet."""

import os
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.errors import InputError
from latejoin_core.files import PathLike, replacing
from latejoin_core.names import printable
from latejoin_core.tables.cells import as_text, text_series
from latejoin_core.tables.formulas import neutralized

_OTHER_FORMATS = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet")


def write_csv(frame: pd.DataFrame, target: PathLike | TextIO) -> None:
    """Write `frame` without its index. A path ending in .tsv gets tabs, and .gz is packed."""
    if not isinstance(target, str | os.PathLike):
        _as_safe_text(frame, target.isatty()).to_csv(target, index=False, lineterminator="\n")
        target.flush()
        return
    path = Path(target)
    name = path.name.lower()
    if name.endswith(_OTHER_FORMATS):
        raise InputError(
            f"Cannot write {printable(str(path))}: results are written as CSV, which a "
            "spreadsheet opens too. Choose a name that ends in .csv."
        )
    with replacing(path) as draft:
        _as_safe_text(frame, for_terminal=False).to_csv(
            draft,
            index=False,
            sep="\t" if name.endswith((".tsv", ".tsv.gz")) else ",",
            lineterminator="\n",
            compression="gzip" if name.endswith(".gz") else None,
        )


def _as_safe_text(frame: pd.DataFrame, for_terminal: bool) -> pd.DataFrame:
    safe = frame.reset_index(drop=True)
    for at, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "fiubM":
            safe.isetitem(at, text_series(_safe(as_text(frame.iloc[:, at]), for_terminal)))
    headers = _safe(as_text(pd.Series(list(frame.columns), dtype=object)), for_terminal)
    return safe.set_axis(headers.to_pylist(), axis=1)


def _safe(cells: pa.ChunkedArray, for_terminal: bool) -> pa.ChunkedArray:
    if for_terminal:
        cells = pa.chunked_array([list(map(printable, cells.to_pylist()))], pa.string())
    elif pc.any(pc.match_substring(cells, "\r")).as_py():
        # Python's CSV writer leaves a lone carriage return unquoted, and it would end the row.
        cells = pc.replace_substring_regex(cells, r"\r\n?", "\n")
    return neutralized(cells)
