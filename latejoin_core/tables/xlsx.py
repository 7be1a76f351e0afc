"""A look inside an xlsx file, for two things that its reader does not do.

The reader lays a sheet out as a full grid, so a single far cell in a tiny file can take all the
memory there is. And it gives #DIV/0!, or a formula that was never calculated, as an empty cell.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from html import unescape
from pathlib import PurePosixPath
from typing import BinaryIO
from xml.etree import ElementTree

from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.tables import sizes

ErrorCells = dict[tuple[int, int], str]

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^>]*(?<!/)>""")
_ERROR_CELL = re.compile(
    rb'<(?:\w+:)?c\s(?=[^>]*\bt="e")[^>]*?\br="([A-Z]+)(\d{1,12})"[^>]*(?<!/)>'
    rb"(?:<(?:\w+:)?f[^>]*>(?:[^<]*</(?:\w+:)?f>)?)?(?:<(?:\w+:)?v>([^<]*))?"
)
_UNCALCULATED_CELL = re.compile(
    rb'<c\s(?![^>]*\bt="str")[^>]*?\br="([A-Z]+)(\d{1,12})"[^>]*><f[^>]*>([^<]*)</f>'
    rb"(?:<v ?/>|<v></v>)?</c>"
)
_BYTES_PER_CELL = 80
_HARMLESS_GRID = 2**22
_SPARSEST_GRID = 50
_BLOCK_BYTES = 2**22


def survey_xlsx(stream: BinaryIO, name: str) -> dict[str, ErrorCells]:
    """Refuse an oversized workbook. Give each sheet's error cells by row and column, from 0."""
    try:
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            unpacked = sum(member.file_size for member in members)
            sizes.check_unpacked(name, sum(member.compress_size for member in members), unpacked)
            sizes.check_memory(name, 3 * unpacked)
            parts, longest = _sheet_parts(archive), _longest_shared_text(archive)
            return {
                title: _survey_sheet(archive, part, name, longest) for title, part in parts.items()
            }
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        ElementTree.ParseError,
        EOFError,
        LookupError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{printable(name)} is not an xlsx workbook, or is damaged. If it is a zip archive, "
            "unpack it; otherwise save it again as xlsx or CSV."
        ) from error


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Where in the archive each sheet is."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for attribute, link in sheet.attrib.items():
            if attribute.endswith("}id") and link:
                parts[sheet.attrib["name"]] = str(PurePosixPath("xl", targets[link])).lstrip("/")
    return parts


def _longest_shared_text(archive: zipfile.ZipFile) -> int:
    """A text is stored once, but unpacked again for every cell that shows it."""
    parts = (part for part in archive.namelist() if part.lower() == "xl/sharedstrings.xml")
    return max((max(map(len, archive.read(part).split(b"si>"))) for part in parts), default=0)


def _survey_sheet(archive: zipfile.ZipFile, part: str, name: str, longest_text: int) -> ErrorCells:
    errors: ErrorCells = {}
    height = width = filled = texts = 0
    for block in _whole_rows(archive, part):
        texts += block.count(b't="s"')
        if places := _FILLED_CELL.findall(block):
            letters, rows = zip(*places, strict=True)
            height = max(height, *map(int, set(rows)))
            width = max(width, *map(_column_number, set(letters)))
            filled += len(places)
        if b't="e"' in block:
            for column, row, text in _ERROR_CELL.findall(block):
                errors[int(row) - 1, _column_number(column) - 1] = text.decode() or "#ERROR"
        if b"</f>" in block:
            for column, row, formula in _UNCALCULATED_CELL.findall(block):
                errors[int(row) - 1, _column_number(column) - 1] = "=" + unescape(formula.decode())
    if height * width > max(_HARMLESS_GRID, _SPARSEST_GRID * filled):
        raise InputError(
            f"{printable(name)} has a sheet that reaches row {height:,} and column {width:,} but "
            "is nearly all empty. Delete the stray cells far from the table."
        )
    sizes.check_records(name, height - sizes.SPARE_ROWS)
    sizes.check_columns(name, width)
    sizes.check_memory(name, _BYTES_PER_CELL * height * width + texts * longest_text)
    return errors


def _whole_rows(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    rest = b""
    with archive.open(part) as member:
        while block := member.read(_BLOCK_BYTES):
            whole, end, rest = (rest + block).rpartition(b"row>")
            yield whole + end
    yield rest


def _column_number(letters: bytes) -> int:
    """A is 1 and AA is 27."""
    number = 0
    for letter in letters.upper()[:8]:
        number = 26 * number + letter - ord("A") + 1
    return number
