"""An export in which each tag has a column of times, and one of values beside it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin_core.parsing.cells import as_text, cell_text, looks_numeric, text_series
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.parsing.stamps import is_date

_VALUE_SUFFIX = re.compile(r"(?i)[ ._]value ?y?$")


def stacked(sheet: Sheet) -> Sheet | None:
    """In the long layout. None unless all its columns are such pairs, and their times differ."""
    width = max((at + 1 for at, name in enumerate(sheet.headers) if name), default=0)
    if width < 4 or width % 2 or not all(_is_pair(sheet, at) for at in range(0, width, 2)):
        return None
    times = [text_series(as_text(sheet.column(at))) for at in range(0, width, 2)]
    if all(own.equals(times[0]) for own in times):
        return None
    names = [_VALUE_SUFFIX.sub("", name) for name in sheet.headers[1:width:2]]
    values = [sheet.column(at) for at in range(1, width, 2)]
    if len({column.dtype for column in values}) > 1:
        values = [column.astype(object) for column in values]
    columns = [
        pd.concat(times, ignore_index=True),
        pd.Series(pd.Index(names).repeat(len(sheet.rows))),
        pd.concat(values, ignore_index=True),
    ]
    rows = np.tile(sheet.rows, len(names))
    long = replace(sheet, headers=["time", "tag", "value"], rows=rows, numeric=[], index=None)
    long.numbers = np.empty((len(rows), 0))
    long.columns = dict(enumerate(columns))
    long.keep((columns[0] != "").to_numpy(bool))  # a slower tag's columns end sooner
    return long


def _is_pair(sheet: Sheet, at: int) -> bool:
    if at not in sheet.columns or not is_date(cell_text(sheet.columns[at].iloc[0])):
        return False
    values = map(cell_text, sheet.column(at + 1).iloc[:10])
    return bool(sheet.headers[at + 1]) and any(map(looks_numeric, values))
