"""From a file's bytes to its lines: chardet names the encoding, and CleverCSV the separator."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from latejoin_core.errors import InputError
from latejoin_core.names import listing
from latejoin_core.parsing.instruments import uncommented
from latejoin_core.parsing.layout import HEAD_ROWS
from latejoin_core.parsing.request import FileRequest

# One code page only. Among digits, a detector cannot tell them apart: "m³" passes for Polish.
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS = ["ascii", *_UNICODE, "cp1252"]
_EXAMINED_BYTES = 2**27
_DECLARATION = re.compile(r'(?i)"?sep=([ !#-~\t])"?[,;\t]*\n')
_LONGEST_LINE = 2**22
_SEPARATORS = "\t;|,"
_LAST_LINES = 20
_LETTERS_EXAMINED = 2**13


@contextmanager
def decoded(
    stream: io.BufferedReader, request: FileRequest, most: int = _EXAMINED_BYTES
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
        used = encoding or _encoding_of(data.read(most))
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


def _encoding_of(head: bytes) -> str:
    if head.isascii() and b"\0" not in head:  # chardet takes longer to load than most tables do
        return "utf-8"
    import chardet

    found = chardet.detect(head, max_bytes=_EXAMINED_BYTES, include_encodings=_ENCODINGS)
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")


def encoding_doubts(
    text: io.TextIOWrapper, request: FileRequest, cells: Iterable[str]
) -> list[str]:
    if request.encoding or text.encoding.lower().startswith("utf-8"):
        return []
    cells = list(cells)
    shown = listing([cell for cell in cells if not cell.isascii()] or cells, 3)
    return [
        f"read as {text.encoding}, which gives {shown}. If that is wrong, name the encoding with "
        "--encoding, such as cp1250, cp1251 or cp932, or save the file as CSV UTF-8."
    ]


def head_of(text: io.TextIOWrapper, request: FileRequest) -> tuple[list[str], str]:
    """The first lines, and their separator."""
    lines = list(islice(lines_of(text, request), HEAD_ROWS)) or ["\n"]
    declared = _DECLARATION.fullmatch(lines[0])
    lines = ["\n", *lines[1:]] if declared else uncommented(lines, request)
    return lines, declared[1] if declared else _separator(lines)


def lines_of(text: io.TextIOWrapper, request: FileRequest) -> Iterator[str]:
    text.seek(0)
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE or "\0" in line:
            raise not_text(request)
        yield line.removeprefix("\ufeff")


def split(lines: Iterable[str], separator: str, trim: bool = True, strict: bool = False) -> Any:
    lines = (line.rstrip(" \n") + "\n" for line in lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=trim, strict=strict)


def not_text(request: FileRequest) -> InputError:
    return request.refusal(
        "is not a table in a known format, or is damaged (it has zero bytes or an endless line). "
        "Save it as CSV UTF-8, xlsx or Parquet, or name its encoding with --encoding."
    )


def _separator(lines: list[str]) -> str:
    """CleverCSV chooses among the marks that recur, unless only one stands in every line."""
    lines = [line.strip(" \n") for line in lines if line.strip()]
    counts = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    everywhere = [mark for mark in _SEPARATORS if counts[mark] == len(lines)]
    marks = [mark for mark in _SEPARATORS if counts[mark] >= min(2, len(lines))]
    if len(everywhere) == 1 and not re.fullmatch(r"[\d\s,+-]*", lines[0]):
        marks = everywhere
    elif lines and all(" " in line for line in lines[-_LAST_LINES:]):
        marks.append(" ")
    if len(marks) < 2 or not lines:
        return "".join(marks[:1]) or ","
    import clevercsv

    marked = [line for line in lines if any(mark in line for mark in marks)]
    sample = "\n".join(marked[: max(3, _LETTERS_EXAMINED // len(lines[-1]))])
    dialect = clevercsv.Detector().detect(re.sub(" +", " ", sample), delimiters=marks)
    return dialect.delimiter if dialect and dialect.delimiter else marks[0]
