"""Cutting text into rows and cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.tables.cells import looks_numeric
from latejoin_core.tables.layout import HEAD_ROWS, names_in
from latejoin_core.tables.text import TextFile

# In a tie the rarer character wins: commas turn up inside numbers, and tabs do not.
_SEPARATORS = ("\t", ";", "|", ",")
_DECLARATION = re.compile(r'"?sep=([ -~\t])"?[,;\t]*\n', re.IGNORECASE)
_CELLS_SAMPLED = 20
_LONGEST_QUOTE = 2**23


def declared_separator(start: str) -> tuple[str | None, str]:
    """The separator in Excel's `sep=;` line, if there is one, and the text after that line."""
    declaration = _DECLARATION.match(start)
    if declaration is None or declaration[1] == '"':
        return None, start
    return declaration[1], start[declaration.end() :]


def find_separator(start: str, keys: set[str]) -> str:
    """The separator that splits most rows, and leaves the largest share of cells as numbers."""
    lines = [line for line in start.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    usual = [mark for mark in present if 2 * sum(mark in line for line in lines) >= len(lines)]
    # Spaces separate only where nothing else does, as in "1,5 2,5" under "force speed".
    is_spaced = all(" " in line.strip() for line in lines[-_CELLS_SAMPLED:])
    choices = [*(present or [","]), *([" "] if is_spaced and usual in ([], [","]) else [])]
    if len(choices) == 1:
        return choices[0]
    return max(choices, key=lambda mark: _fitness(lines, mark, keys))


def _fitness(lines: list[str], separator: str, keys: set[str]) -> tuple[bool, float]:
    try:
        rows = list(split_rows("\n".join(lines), separator))
    except csv.Error:
        return False, 0.0
    cells = [cell for row in rows[-_CELLS_SAMPLED:] if len(row) > 1 for cell in row]
    share = sum(map(looks_numeric, cells)) / max(len(cells), 1)
    # A row that is split into a different number of cells than any row of words has no header.
    widths = {len(row) for row in rows if len(row) > 1 and not any(map(looks_numeric, row))}
    is_named = any(len(row) > 1 and names_in(row, keys) for row in rows)
    return is_named and share > 0, share + any(len(row) in widths for row in rows[1:][-3:])


def split_rows(text: str, separator: str) -> Iterator[list[str]]:
    if separator == " ":
        text = re.sub(r" +$", "", text, flags=re.MULTILINE)
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def verbatim_rows(text: str, separator: str) -> Iterator[list[str]]:
    """Like `split_rows`, but a cell keeps its leading spaces unless a quotation mark follows."""
    if separator == " ":
        return split_rows(text, separator)
    if ' "' in text:
        quoted = rf'(?<![^{re.escape(separator)}\n]) *+("(?:[^"]++|"")*+")'
        text = re.sub(quoted, r"\1", text)
    return csv.reader(io.StringIO(text), delimiter=separator)


def after_rows(text: str, separator: str, count: int) -> str:
    """The text that follows the first `count` rows."""
    stream = io.StringIO(text)
    for _ in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), count):
        pass
    return stream.read()


def whole_rows(file: TextFile, separator: str) -> Iterator[str]:
    """The file's blocks, joined where a quoted cell runs from one into the next."""
    inside = f"[^{re.escape(separator)}\\n]"
    closed = re.compile(
        rf'(?:[^"]++|(?<={inside})(?<!{re.escape(separator)} )"'
        rf'|"(?:[^"\n]++|"")*+"|"(?:[^"]++|"")*+"(?!{inside}))*+'
    )
    pending, done, end = "", 0, 0
    for number, block in enumerate(file.blocks(), start=1):
        pending += block
        found = closed.match(pending) if '"' in pending else None
        end = found.end() if found else len(pending)
        if end == len(pending):
            yield pending
            pending, done = "", number
        elif len(pending) - end > _LONGEST_QUOTE:
            break
    if pending:
        earlier = sum(block.count("\n") for block in islice(file.blocks(), done))
        line = earlier + pending.count("\n", 0, end) + 1
        raise InputError(
            f"{printable(file.name)}, line {line}: a quotation mark opens a cell and is never "
            "closed. Close it or remove it."
        )
