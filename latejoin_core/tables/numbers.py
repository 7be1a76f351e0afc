"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5 and (1.5)."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.tables.cells import EMPTY, as_mask, as_text, matching

OTHER_MARK = {".": ",", ",": "."}

_PLAIN_LETTERS = str.maketrans(
    "０１２３４５６７８９．，＋－（）−–\u00a0\u2009\u202f’",
    "0123456789.,+-()--   '",
    "\u200b\ufeff",
)
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_REWRITES = (
    (r"^\(([\d.,].*)\)$", r"-\1"),
    (r"^([\d.,].*)-$", r"-\1"),
    (r"^true$", "1"),
    (r"^false$", "0"),
    (r"^([+-]?)∞$", r"\1inf"),
)


@dataclass(frozen=True, eq=False)
class Reading:
    """One column read with each decimal mark. Arrays are (records,).

    values: by mark, NaN where the cell is empty or is no number under that mark.
    empty: cells that hold no reading.
    marks: the marks that some cell proves: "0.5" proves the point, but "1.500" proves nothing.
    """

    values: dict[str, np.ndarray]
    empty: np.ndarray
    marks: frozenset[str]

    @property
    def words(self) -> np.ndarray:
        """Cells that are no number under either mark."""
        return np.isnan(self.values["."]) & np.isnan(self.values[","]) & ~self.empty

    @property
    def is_numeric(self) -> bool:
        """Whether at least half of the filled cells are numbers."""
        return bool(2 * self.words.sum() <= (~self.empty).sum())

    def misfits(self, mark: str) -> np.ndarray:
        """Cells that are numbers only under the other mark."""
        return np.isnan(self.values[mark]) & ~np.isnan(self.values[OTHER_MARK[mark]])

    def ambiguous(self) -> np.ndarray:
        """Cells such as "1,234", whose worth depends on the mark."""
        return (self.values["."] < self.values[","]) | (self.values["."] > self.values[","])


def read_numbers(column: pd.Series) -> Reading:
    """Read a column of text, or of mixed cells, both ways."""
    if isinstance(column.dtype, pd.StringDtype):
        return _read_text(as_text(column))
    cells = column.astype(object)
    native = np.array([isinstance(cell, Real | Decimal) for cell in cells], dtype=bool)
    reading = _read_text(as_text(cells.where(~native, "")))
    exact = np.full(len(cells), np.nan)
    exact[native] = [_as_float(cell) for cell in cells.to_numpy()[native]]
    values = {mark: np.where(native, exact, read) for mark, read in reading.values.items()}
    return Reading(values, reading.empty & np.isnan(exact), reading.marks)


def _as_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return np.inf


def _read_text(cells: pa.ChunkedArray) -> Reading:
    plain = _read_plain(cells)
    if plain is not None:
        return plain
    text = _simplified(cells)
    empty = as_mask(pc.is_in(text, pa.array(sorted(EMPTY), text.type)))
    values = {mark: _read_with(mark, text) for mark in OTHER_MARK}
    unproven = Reading(values, empty, frozenset())
    proven = (mark for mark, other in OTHER_MARK.items() if unproven.misfits(other).any())
    return Reading(values, empty, frozenset(proven))


def _read_plain(cells: pa.ChunkedArray) -> Reading | None:
    """The quick way, for a column as a program writes it, with nothing in doubt."""
    try:
        values = pc.cast(cells, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    pointed = cells.filter(pc.match_substring(cells, "."))
    if len(pointed) and matching(pointed[:20], _EITHER_WAY).all():
        return None
    marks = frozenset("." if len(pointed) else "")
    return Reading({".": values, ",": values}, np.isnan(values), marks)


def _simplified(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not as_mask(pc.string_is_ascii(cells)).all():
        # Unicode normalization would be shorter, but it turns 10² into 102.
        letters = [cell.translate(_PLAIN_LETTERS) for cell in cells.to_pylist()]
        cells = pa.chunked_array([letters], pa.string())
    text = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    if matching(text, "|".join(pattern for pattern, _ in _REWRITES)).any():
        for pattern, replacement in _REWRITES:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _read_with(mark: str, text: pa.ChunkedArray) -> np.ndarray:
    point, group = f"[{mark}]", f"[{OTHER_MARK[mark]} ']"
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    fits = matching(text, rf"[+-]?((({whole})({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf(inity)?)")
    digits = text.filter(pa.array(fits))
    for separator in (OTHER_MARK[mark], " ", "'"):
        digits = pc.replace_substring(digits, separator, "")
    values = np.full(len(text), np.nan)
    values[fits] = pc.cast(pc.replace_substring(digits, mark, "."), pa.float64()).to_numpy()
    return values
