"""CSV and its relatives: chardet names the encoding, CleverCSV the separator, and Arrow parses.

Columns that begin with plain numbers go straight into one matrix, and the others are kept as
text until they have a role. At the first surprise in such a column the file is read again, all
as text, which is slower but loses nothing.
"""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any

import chardet
import pyarrow as pa

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import listing
from latejoin_core.parsing.cells import as_text
from latejoin_core.tables.blocks import NULLS, Body, lines_of, split
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.instruments import uncommented
from latejoin_core.tables.layout import HEAD_ROWS, find_layout, names_in
from latejoin_core.tables.sheet import Sheet

# One code page only. Among digits, a detector cannot tell them apart: "m³" passes for Polish.
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS = ["ascii", *_UNICODE, "cp1252"]
_EXAMINED_BYTES = 2**27
_DECLARATION = re.compile(r'(?i)"?sep=([ !#-~\t])"?[,;\t]*\n')
_NULL = "|".join(map(re.escape, dict.fromkeys(NULLS)))
# A zero in front, as in 00712, is kept as text, since it tells of a code.
_PLAIN = re.compile(rf"(?=\D*\d)(?:(?:(?!0\d+\n)-?\d++[.,]?\d*+(?:[eE][+-]?\d+)?|{_NULL})\n)*+")
# Thousands come in threes, after at most three digits that do not start with a zero.
_SURELY_DECIMAL = re.compile(r"(?:\b0|\d{4})[.,]|\d[.,](?!\d{3}\n)")


def delimited_sheet(stream: io.BufferedReader, request: TableRequest) -> Sheet:
    size = stream.seek(0, io.SEEK_END)
    with decoded(stream, request) as text:
        sheet = _read(text, stream, size, request)
        kinds = (as_text(column)[:1000].unique().to_pylist() for column in sheet.columns.values())
        cells = chain(sheet.headers, chain.from_iterable(kinds))
        sheet.warnings += encoding_doubts(text, request, cells)
    return sheet


@contextmanager
def decoded(
    stream: io.BufferedReader, request: TableRequest, most: int = _EXAMINED_BYTES
) -> Iterator[io.TextIOWrapper]:
    """The text. Its first `most` bytes tell the encoding. A fault in it becomes a message."""
    encoding = request.encoding
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from error
    stream.seek(0)
    data: Any = gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
    try:
        head = b"" if encoding else data.read(most)
        found = chardet.detect(head, max_bytes=_EXAMINED_BYTES, include_encodings=_ENCODINGS)
        used = encoding or (found["encoding"] or "ascii").replace("ascii", "utf-8")
        del head
        with io.TextIOWrapper(data, used) as text:
            yield text
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise request.refusal("is a damaged or incomplete gzip file. Copy it again.") from error
    except UnicodeError as error:
        raise request.refusal(
            f"is not a table in a known format, or is not valid {used}. Name its encoding with "
            "--encoding, or save it as CSV UTF-8, xlsx or Parquet."
        ) from error
    except csv.Error as error:
        raise request.refusal(f"cannot be split into cells: {error}.") from error


def encoding_doubts(
    text: io.TextIOWrapper, request: TableRequest, cells: Iterable[str]
) -> list[str]:
    if request.encoding or text.encoding.lower().startswith("utf-8"):
        return []
    cells = list(cells)
    shown = listing([cell for cell in cells if not cell.isascii()] or cells, 3)
    return [
        f"read as {text.encoding}, which gives {shown}. If that is wrong, name the encoding with "
        "--encoding, such as cp1250, cp1251 or cp932, or save the file as CSV UTF-8."
    ]


def head_of(text: io.TextIOWrapper, request: TableRequest) -> tuple[list[str], str]:
    """The first lines, and their separator."""
    lines = list(islice(lines_of(text, request), HEAD_ROWS)) or ["\n"]
    declared = _DECLARATION.fullmatch(lines[0])
    lines = ["\n", *lines[1:]] if declared else uncommented(lines, request)
    return lines, declared[1] if declared else _separator(lines, request.keys)


def _read(
    text: io.TextIOWrapper, stream: io.BufferedReader, size: int, request: TableRequest
) -> Sheet:
    lines, separator = head_of(text, request)
    head = list(split(lines, separator))
    limits.check_columns(request.name, max(map(len, head)))
    headers, start, warnings = find_layout(head, request)
    # The last row may have been cut off with the head.
    sample = [row for row in head[start:-1] if len(row) >= len(headers) - 1][:50]
    columns = ["\n".join(column) + "\n" for column in zip(*sample, strict=False)]
    width = max(len(columns), len(headers))
    body = Body(text, stream, size, request, separator, headers, width, start)
    plain = {at for at, column in enumerate(columns) if _PLAIN.fullmatch(column)}
    numeric = [at for at in request.candidates(headers) if at in plain]
    numbers = "".join(columns[at] for at in numeric)
    marks = "".join(mark for mark in ".," if re.search(rf"\d[{mark}]", numbers))
    if _SURELY_DECIMAL.search(numbers) if len(marks) == 1 else not marks and separator == ",":
        limits.check_features(request.name, len(numeric))
        with suppress(pa.ArrowInvalid):
            return body.sheet(numeric, marks, warnings)
    return body.sheet([], "", warnings)


def _separator(lines: list[str], keys: set[str]) -> str:
    """The mark that sets the wanted names apart. CleverCSV settles what that leaves open."""
    lines = [line for line in lines if line.strip()] or [""]
    present = [mark for mark in "\t;|," if any(mark in line for line in lines)]
    usual = [mark for mark in present if 2 * sum(mark in line for line in lines) >= len(lines)]
    # Spaces separate only where nothing else does, as in "1,5 2,5" under "force speed".
    is_spaced = usual in ([], [","]) and all(" " in line.strip() for line in lines[-20:])
    choices = [*(present or ","), *" " * is_spaced]
    if len(choices) > 1 and keys:
        named = [max(names_in(row, keys) for row in split(lines, mark)) for mark in choices]
        choices = [mark for mark, count in zip(choices, named, strict=True) if count == max(named)]
    if len(choices) == 1:
        return choices[0]
    import clevercsv

    marked = [line for line in lines if any(mark in line for mark in usual or choices)]
    sample = "".join(marked[: max(3, 2**13 // len(lines[-1]))])
    dialect = clevercsv.Detector().detect(sample, delimiters=choices)
    return dialect.delimiter if dialect and dialect.delimiter else choices[0]
