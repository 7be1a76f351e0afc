"""From a file's bytes to text: unpacking, encoding, and a count of lines."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, cast

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.tables import sizes

_BLOCK_LETTERS = 2**20
_SURVEY_BYTES = 2**18
_LONGEST_LINE = 2**22
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_CODE_PAGES = ["cp1250", "cp1251", "cp1253", "cp1254", "cp932", "gb18030", "cp949", "big5"]


@dataclass(frozen=True)
class TextFile:
    """A file that is known to decode. It has at most `lines` lines that are not empty."""

    name: str
    stream: BinaryIO
    encoding: str
    lines: int = 0
    warnings: tuple[str, ...] = ()

    def blocks(self) -> Iterator[str]:
        """The text from its start, in whole lines that each end in a line feed."""
        with _unpacked(self.stream, self.name) as data:
            text = io.TextIOWrapper(data, self.encoding, newline=None)
            try:
                while block := text.read(_BLOCK_LETTERS):
                    rest = text.readline(_LONGEST_LINE)
                    if len(rest) == _LONGEST_LINE or "\0" in block or "\0" in rest:
                        raise _not_text(self.name)
                    block += rest
                    yield block if block.endswith("\n") else block + "\n"
            finally:
                if not data.closed:
                    text.detach()


def open_text(stream: BinaryIO, name: str) -> TextFile:
    """Go through the file once, holding little of it, to settle its encoding and its size."""
    with _unpacked(stream, name) as data:
        start = data.read(4096)
    marked = (encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if start.startswith(mark))
    encoding = next(marked, None) or _unmarked_encoding(start)
    try:
        return _surveyed(stream, name, encoding)
    except UnicodeError as error:
        if encoding != "utf-8":
            raise _not_text(name) from error
    encoding, warnings = _code_page(stream, name)
    try:
        return _surveyed(stream, name, encoding, warnings)
    except UnicodeError as error:
        raise _not_text(name) from error


def _surveyed(
    stream: BinaryIO, name: str, encoding: str, warnings: tuple[str, ...] = ()
) -> TextFile:
    packed = stream.seek(0, io.SEEK_END)
    decoder = codecs.getincrementaldecoder(encoding)()
    lines, unpacked, was_break = 1, 0, False
    with _unpacked(stream, name) as data:
        while chunk := data.read(_SURVEY_BYTES):
            unpacked += len(chunk)
            if encoding != "utf-8" or not chunk.isascii() or decoder.getstate()[0]:
                chunk = decoder.decode(chunk).encode()
            letters = np.frombuffer(chunk, np.uint8)
            is_break = np.r_[was_break, (letters == ord("\n")) | (letters == ord("\r"))]
            lines += int(np.count_nonzero(is_break[1:] > is_break[:-1]))
            was_break = is_break[-1]
            sizes.check_records(name, lines - sizes.SPARE_ROWS)
            sizes.check_unpacked(name, packed, unpacked)
    decoder.decode(b"", final=True)
    return TextFile(name, stream, encoding, lines, warnings)


def _unmarked_encoding(start: bytes) -> str:
    """Digits and separators in UTF-16 have a zero in every other byte."""
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if 2 * high_bytes.count(0) > len(high_bytes):
            return encoding
    return "utf-8"


def _code_page(stream: BinaryIO, name: str) -> tuple[str, tuple[str, ...]]:
    """Windows-1252, unless the text has whole words outside ASCII, as other alphabets do.

    A detector has little to go on in a table of numbers, so it gets only those doubtful cases.
    """
    words: dict[bytes, None] = {}
    for block in TextFile(name, stream, "latin-1").blocks():
        if not block.isascii():
            cells = re.split(rb"[\n\t,;]", block.encode("latin-1"))
            words.update(dict.fromkeys(cell for cell in cells if not cell.isascii()))
        if len(words) > 1_000:
            break
    sample = b" ".join(words)
    if not re.search(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]", sample):
        return "cp1252", ()
    from charset_normalizer import from_bytes

    guess = from_bytes(sample, cp_isolation=["cp1252", *_OTHER_CODE_PAGES]).best()
    if guess is None:
        raise _not_text(name)
    return guess.encoding, (
        f"{printable(name)}: the encoding is a guess, {guess.encoding}. If names look wrong, "
        "save the file as CSV UTF-8.",
    )


@contextmanager
def _unpacked(stream: BinaryIO, name: str) -> Iterator[BinaryIO]:
    stream.seek(0)
    is_packed = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    try:
        yield cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if is_packed else stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{printable(name)} is a damaged or incomplete gzip file. Copy or export it again."
        ) from error


def _not_text(name: str) -> InputError:
    return InputError(
        f"{printable(name)} is not a table in a known format and encoding, or is damaged (it has "
        "zero bytes, invalid characters or an endless line). Save it as CSV UTF-8, xlsx or Parquet."
    )
