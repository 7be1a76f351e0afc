"""What each row of a historian's long layout reads: its tag, and its value or the lack of one."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from latejoin_core import limits
from latejoin_core.names import counted, feature_key, row_listing
from latejoin_core.parsing.cells import as_text, cell_text, text_series
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.tables.features import numbers_of
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.long_columns import LongColumns, machines_and_features
from latejoin_core.tables.series_columns import machine_numbers

_BAD = re.compile(r"bad.*|.*(fail|timeout|not connected|no data|out of service).*|invalid|schlecht")
_OPC_GOOD = 192
_OPC_UNCERTAIN = 64  # any lower code is bad


@dataclass(frozen=True, eq=False)
class TagValues:
    """Arrays have an entry for each row."""

    tags: np.ndarray  # its place in `names`, or −1 if it is not wanted
    values: np.ndarray  # for a tag that holds words, the place in `words`
    is_bad: np.ndarray  # by the column of qualities
    machines: pd.Series | None  # if the tags name them
    names: list[str]
    states: set[int]  # the tags that hold words
    words: pd.Index


def tag_values(sheet: Sheet, roles: LongColumns, request: TableRequest) -> TagValues:
    """A tag that nobody wants sets no clock and causes no error."""
    tags, names, machines = _tag_numbers(sheet.column(roles.tag), request.features)
    keys = np.array(list(map(feature_key, names)))
    label = feature_key(request.label or "")
    if request.features is None:
        is_wanted = ~np.isin(keys, ["", *map(feature_key, request.ignore)])
    else:
        is_wanted = np.isin(keys, [label, *map(feature_key, request.features)]) & (keys != "")
    limits.check_features(sheet.name, int((is_wanted & (keys != label)).sum()))
    if "" in keys:
        nameless = sheet.rows[(keys == "")[tags]]
        sheet.warnings.append(f"not read, for naming no tag: {row_listing(nameless)}.")

    column = sheet.column(roles.value)
    reading = read_numbers(column)
    is_state = is_wanted & (keys == label)
    if request.features is None and reading.words.any():
        counts = partial(np.bincount, minlength=len(names))
        is_state |= is_wanted & (2 * counts(tags[reading.words]) > counts(tags[~reading.empty]))
    values = numbers_of(sheet, roles.value, reading, request, (is_wanted & ~is_state)[tags])
    words = pd.Index([])
    if is_state.any():
        rows = np.flatnonzero(is_state[tags])
        values = values.copy()
        values[rows], words = pd.factorize(text_series(as_text(column.iloc[rows])))

    is_bad = np.zeros(len(tags), bool)
    if roles.quality is not None:
        is_bad = _is_bad(sheet.column(roles.quality)) & is_wanted[tags]
    if is_bad.any():
        values = np.where(is_bad, np.nan, values)
        sheet.warnings.append(
            f"{counted(int(is_bad.sum()), 'reading')} of bad quality taken for empty "
            f"({row_listing(sheet.rows[is_bad])})."
        )
    places = np.where(is_wanted, np.cumsum(is_wanted) - 1, -1).astype(np.int16)
    kept = [name for name, is_kept in zip(names, is_wanted, strict=True) if is_kept]
    states = set(places[is_state].tolist())
    return TagValues(places[tags], values, is_bad, machines, kept, states, words)


def _tag_numbers(
    column: pd.Series, features: tuple[str, ...] | None
) -> tuple[np.ndarray, list[str], pd.Series | None]:
    """Each row's tag, their names, and its machine if tags such as "P1.flow" name one."""
    codes, written = pd.factorize(column, use_na_sentinel=False)
    names = pd.Series([" ".join(cell_text(one).split()) for one in written])
    machines = None
    if features and (parts := machines_and_features(names.tolist(), features)):
        prefixes, names = (pd.Series(one) for one in zip(*parts, strict=True))
        machines = pd.Series(pd.Categorical(prefixes)[codes], name="machine")
    same, _ = pd.factorize(names.map(feature_key))
    return same[codes], names.groupby(same).first().tolist(), machines


def _is_bad(quality: pd.Series) -> np.ndarray:
    """By a word such as "Bad", or by OPC's codes. Other codes differ from maker to maker."""
    codes, names = machine_numbers(quality)
    words = [name.lower() for name in names]
    if str(_OPC_GOOD) in words:
        is_bad = [word.isdecimal() and int(word) < _OPC_UNCERTAIN for word in words]
    else:
        is_bad = [bool(_BAD.fullmatch(word)) or word == "false" for word in words]
    return np.array(is_bad)[codes]
