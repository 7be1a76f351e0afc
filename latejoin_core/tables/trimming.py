"""Dropping the rows of a file that are not records: blanks, rules, totals and closing notes."""

import re
from itertools import chain

import numpy as np

from latejoin_core.names import feature_key, quoted
from latejoin_core.tables.cautions import row_listing
from latejoin_core.tables.cells import as_text, cell_text, looks_numeric, matching
from latejoin_core.tables.numbers import read_numbers
from latejoin_core.tables.sheet import Sheet

_BLANK_OR_RULE = r"[\s\x{a0}\x{1a}]*|\s*[-=_*:+`]{3,}\s*"
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|average|avg|mean|median"
    r"|mittelwert|moyenne|min(imum)?|max(imum)?|count|std\.? ?(dev)?|stdev|合计|合計)\s*:?"
)
_SUBTOTAL = r"(?i)\s*((sub-?|.* )?total|(zwischen)?summe)\s*:?\s*"
_LONGEST_FOOTER = 20
_FEWEST_SUMMED = 3


def trimmed(sheet: Sheet) -> Sheet:
    sheet = sheet.keeping(~_filler_rows(sheet))
    footer: list[str] = []
    while len(sheet.rows) > 1 and len(footer) < _LONGEST_FOOTER:
        description = _footer_text(sheet)
        if description is None:
            break
        footer.insert(0, f"row {sheet.rows[-1]} ({description})")
        sheet = sheet.keeping(sheet.rows < sheet.rows[-1])
    if footer:
        sheet = sheet.warning(f"taken for a footer and not read: {', '.join(footer)}.")
    return _with_subtotals_noted(sheet)


def _with_subtotals_noted(sheet: Sheet) -> Sheet:
    """Among the records, "Total" may as well be a name or a class, so such a row stays."""
    for at in sorted(sheet.columns)[:2]:
        totals = sheet.rows[matching(as_text(sheet.columns[at]), _SUBTOTAL)]
        if len(totals):
            return sheet.warning(
                f"what may be a total is read as a record ({row_listing(totals)}). "
                "If it is a total, delete it."
            )
    return sheet


def _filler_rows(sheet: Sheet) -> np.ndarray:
    """Blank rows, ruled lines, and the header again where files were joined end to end."""
    suspects = np.flatnonzero(np.isnan(sheet.numbers[:, :1]).all(axis=1))
    suspects = suspects[np.isnan(sheet.numbers[suspects]).all(axis=1)]
    blank, repeated = np.ones((2, len(suspects)), dtype=bool)
    for at, column in sheet.columns.items():
        if not len(suspects):
            break
        text = as_text(column.iloc[suspects])
        blank &= matching(text, _BLANK_OR_RULE)
        header = "".join(rf"\x{{{ord(letter):x}}}" for letter in sheet.headers[at])
        repeated &= matching(text, rf"(?i)\x{{feff}}?\s*{header}\s*")
        alive = blank | repeated
        suspects, blank, repeated = suspects[alive], blank[alive], repeated[alive]
    filler = np.zeros(len(sheet.rows), dtype=bool)
    filler[suspects] = True
    return filler


def _footer_text(sheet: Sheet) -> str | None:
    """What marks the last row as no record, if anything does."""
    cells = {at: cell_text(column.iloc[-1]).strip() for at, column in sorted(sheet.columns.items())}
    filled = {at: cell for at, cell in cells.items() if cell}
    words = [at for at, cell in filled.items() if not looks_numeric(cell)]
    if not words:
        return "the sum of the rows above" if _is_sum(sheet) else None
    text = filled[words[0]]
    above = sheet.columns[words[0]].iloc[:-1]
    is_summary = _SUMMARY.fullmatch(feature_key(text)) and len(words) == 1
    is_alone = len(filled) <= 2 and np.isnan(sheet.numbers[-1]).all() and words[0] == min(filled)
    if not (is_summary or is_alone) or text in as_text(above).to_pandas().str.strip().array:
        return None
    if is_summary:
        return quoted(text)
    # A record may be all empty but for its name, so a note must also stand out from the names.
    is_set_apart = len(sheet.headers) > 2 * len(filled) and (
        sheet.rows[-1] - sheet.rows[-2] > sheet.rows[1] - sheet.rows[0]
    )
    is_prose = " " in text and " " not in cell_text(above.iloc[0]).strip()
    is_note = is_set_apart or (is_prose and words[0] == 0 and len(filled) == 1)
    return quoted(text) if is_note and len(sheet.headers) > 1 else None


def _is_sum(sheet: Sheet) -> bool:
    """Whether the last row is a total without a caption, in at least two columns."""
    if len(sheet.rows) <= _FEWEST_SUMMED:
        return False
    sums = 0
    texts = (read_numbers(column).values.values() for column in sheet.columns.values())
    for readings in chain(([column] for column in sheet.numbers.T), texts):
        filled = [values for values in readings if np.isfinite(values[-1])]
        if filled and not any(_ends_in_sum(values) for values in filled):
            return False
        sums += any(np.count_nonzero(values[:-1]) >= _FEWEST_SUMMED for values in filled)
    return sums >= 2


def _ends_in_sum(values: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4, atol=0))
