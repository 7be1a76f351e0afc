"""A channel's samples with the missing ones bridged."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_MAGNITUDE
from latejoin_core.models.bad_cells import SENTINELS
from latejoin_core.names import counted, quoted
from latejoin_core.recordings.columns import Column, Span

# Bridging more than this would put our straight lines into the spectrum.
_MOST_MISSING = 0.01
_CODES = np.r_[SENTINELS, SENTINELS.astype(np.float32)]
_SMALLEST_CODE = np.abs(_CODES).min()


def bridged(column: Column, warnings: list[str]) -> Callable[[Span], np.ndarray]:
    """A reader that draws straight lines across empty cells and a logger's codes."""
    name, remedy = quoted(column.name), "or leave the column out with --channels"
    if column.error:
        raise InputError(f"has {column.error} of {name}. Correct or empty the cell, {remedy}.")
    empty, codes = _survey(column)
    missing = empty + codes.total()
    for code, count in codes.items():
        warnings.append(
            f"{code:.12g} in {name} looks like a logger's code for no reading, and is taken for "
            f"missing ({counted(count, 'sample')})."
        )
    if missing > max(_MOST_MISSING * column.length, 1):
        coded = "".join(f", counting the code {code:.12g}" for code in codes)
        share = f"{missing / column.length:.0%} of the samples of {name}{coded}"
        raise InputError(f"lacks {share}. Cut those stretches out, {remedy}.")
    if empty:
        warnings.append(f"bridged {counted(empty, 'missing sample')} of {name}.")

    def read(span: Span) -> np.ndarray:
        first = max(span[0] - missing, 0)  # far enough to reach a reading on either side
        values = column.read((first, min(span[1] + missing, column.length)))
        is_known = (np.abs(values) <= MAX_MAGNITUDE) & ~np.isin(values, list(codes))
        return np.interp(np.arange(*span) - first, np.flatnonzero(is_known), values[is_known])

    return read if missing else column.read


def _survey(column: Column) -> tuple[int, Counter[float]]:
    """The empty cells, and the codes that lie further from the readings than those are wide."""
    empty, codes, low, high = 0, Counter[float](), np.inf, -np.inf
    for block in column.blocks():
        known = block[np.abs(block) <= MAX_MAGNITUDE]
        empty += len(block) - len(known)
        if np.abs(known).max(initial=0) >= _SMALLEST_CODE:
            is_coded = np.isin(known, _CODES)
            codes.update(known[is_coded].tolist())
            known = known[~is_coded]
        low, high = known.min(initial=low), known.max(initial=high)
    apart = (code for code in codes if max(code - high, low - code) > high - low > 0)
    return empty, Counter({code: codes[code] for code in apart})
