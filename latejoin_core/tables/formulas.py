"""Keeping text from running as a formula when a spreadsheet opens our CSV.

Such text gets an apostrophe in front. So does text that would otherwise be mistaken for the
result, which makes the change reversible.
"""

import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.tables.cells import matching

_FORMULA = r"(?s:'*(\s*[=+\-@＝＋－＠]|[\t\r]).*)"
_HARMLESS = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|-"


def neutralized(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    risky = matching(cells, _FORMULA)
    if not risky.any():
        return cells
    guarded = pc.utf8_replace_slice(cells, 0, 0, "'")
    return pc.if_else(pa.array(risky & ~matching(cells, _HARMLESS)), guarded, cells)


def restored(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    guarded = pa.array(matching(cells, f"'{_FORMULA}"))
    return pc.if_else(guarded, pc.utf8_replace_slice(cells, 0, 1, ""), cells)
