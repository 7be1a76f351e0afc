"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5 and (1.5)."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.parsing.cells import EMPTY, EMPTY_SPELLINGS, as_text, matching

OTHER_MARK = {".": ",", ",": "."}

# Unicode normalization would be shorter, but it turns 10² into 102.
_PLAIN_LETTERS = str.maketrans(
    "０１２３４５６７８９．，＋－（）−–\u00a0\u2009\u202f’",
    "0123456789.,+-()--   '",
    "\u200b\ufeff",
)
_REWRITES = {r"^\(([\d.,].*)\)$": r"-\1", r"^([\d.,].*)-$": r"-\1", r"^([+-]?)∞$": r"\1inf"}
_REWRITES |= {"^true$": "1", "^false$": "0"}
_FIRST_CELLS = 200


@dataclass(frozen=True, eq=False)
class Reading:
    """One column read with each decimal mark. Arrays are (records,).

    values: by mark, NaN where the cell is empty or is no number under that mark.
    marks: the marks that some cell proves: "0.5" proves the point, but "1.500" proves nothing.
    """

    values: dict[str, np.ndarray]
    empty: np.ndarray
    marks: frozenset[str]

    @cached_property
    def words(self) -> np.ndarray:
        return np.isnan(self.values["."]) & np.isnan(self.values[","]) & ~self.empty

    @property
    def is_numeric(self) -> bool:
        """Whether there are numbers, in at least half of the filled cells."""
        return not self.empty.all() and 2 * self.words.sum() <= (~self.empty).sum()

    def likeliest(self, usual_mark: str = ".") -> np.ndarray:
        """The values under the mark that some cell proves, or else under the usual one."""
        return self.values[min(self.marks, default=usual_mark)]


def read_numbers(column: pd.Series) -> Reading:
    """Read a column of text, or of mixed cells, both ways."""
    if isinstance(column.dtype, pd.StringDtype):
        return _read_text(as_text(column))
    if column.dtype.kind in "fiub":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        return Reading(dict.fromkeys(OTHER_MARK, numbers), np.isnan(numbers), frozenset())
    cells = column.astype(object)
    native = np.array([isinstance(cell, float | Real | Decimal) for cell in cells], dtype=bool)
    reading, exact = _read_text(as_text(cells.where(~native, ""))), np.full(len(cells), np.nan)
    exact[native] = [
        np.inf if isinstance(cell, int) and abs(cell) > sys.float_info.max else float(cell)
        for cell in cells[native]
    ]
    values = {mark: np.where(native, exact, read) for mark, read in reading.values.items()}
    return Reading(values, reading.empty & np.isnan(exact), reading.marks)


def plain_numbers(cells: pa.ChunkedArray, mark: str = ".") -> np.ndarray | None:
    """The quick way, for cells as a program writes them. None if one is written otherwise."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        return pc.cast(cells, pa.float64()).to_numpy()
    with suppress(pa.ArrowInvalid):
        cells = pc.utf8_trim_whitespace(cells)
        is_empty = pc.is_in(cells, pa.array(EMPTY_SPELLINGS, cells.type))
        return pc.cast(pc.if_else(is_empty, None, cells), pa.float64()).to_numpy()
    return None


def numerals(numbers: np.ndarray, mark: str = ".") -> pa.Array:
    """The shortest text that reads as each number, and none for NaN."""
    text = pc.fill_null(pa.array(numbers, from_pandas=True).cast(pa.large_string()), "")
    return text if mark == "." else pc.replace_substring(text, ".", mark)


def _read_text(cells: pa.ChunkedArray) -> Reading:
    if (
        plain_numbers(cells[:_FIRST_CELLS]) is not None
        and (plain := plain_numbers(cells)) is not None
    ):
        pointed = cells.filter(pc.match_substring(cells, "."))[:_FIRST_CELLS]
        if not len(pointed) or not matching(pointed, r"\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*").all():
            marks = frozenset("." if len(pointed) else "")
            return Reading(dict.fromkeys(OTHER_MARK, plain), np.isnan(plain), marks)
    encoded = cells.combine_chunks().dictionary_encode()
    distinct = _read_distinct(pa.chunked_array([encoded.dictionary]))
    places = encoded.indices.to_numpy()
    values = {mark: read[places] for mark, read in distinct.values.items()}
    return Reading(values, distinct.empty[places], distinct.marks)


def _read_distinct(cells: pa.ChunkedArray) -> Reading:
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        letters = [cell.translate(_PLAIN_LETTERS) for cell in cells.to_pylist()]
        cells = pa.chunked_array([letters], pa.string())
    text = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    for pattern in _REWRITES if matching(text, "|".join(_REWRITES)).any() else ():
        text = pc.replace_substring_regex(text, pattern, _REWRITES[pattern])
    values = {mark: _read_with(mark, text) for mark in OTHER_MARK}
    fits = {mark: ~np.isnan(read) for mark, read in values.items()}
    marks = frozenset(
        mark for mark, other in OTHER_MARK.items() if (fits[mark] > fits[other]).any()
    )
    return Reading(values, np.asarray(pc.is_in(text, pa.array(EMPTY, text.type)), bool), marks)


def _read_with(mark: str, text: pa.ChunkedArray) -> np.ndarray:
    point, group = f"[{mark}]", f"[{OTHER_MARK[mark]} ']"
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    fits = matching(text, rf"[+-]?((({whole})({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf(inity)?)")
    digits = pc.replace_substring_regex(text.filter(pa.array(fits)), group, "")
    values = np.full(len(text), np.nan)
    values[fits] = pc.cast(pc.replace_substring(digits, mark, "."), pa.float64()).to_numpy()
    return values
