"""A pass over an xlsx file's cells, for two things that calamine does not do.

It lays a sheet out as a full grid, so one far cell in a tiny file can take all the memory there
is. And it gives #DIV/0!, or a formula that was never calculated, as an empty cell.
"""

import zipfile
from functools import lru_cache, reduce
from pathlib import PurePosixPath
from typing import IO
from xml.etree.ElementTree import fromstring, iterparse

from latejoin_core import limits
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.ods import Faults, ods_faults


def survey(stream: IO[bytes], request: TableRequest) -> dict[str, Faults]:
    """Refuse an oversized workbook. Give each sheet's faulty cells by row and column, from 0."""
    with zipfile.ZipFile(stream) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(request.name, stream.seek(0, 2), unpacked)
        limits.check_memory(request.name, 3 * unpacked)
        parts = {part.lower(): part for part in archive.namelist()}
        if "manifest.json" in parts:
            raise request.refusal("is a bundle, not a table. Check the order of the arguments.")
        if "content.xml" in parts:  # ods, whose size calamine bounds
            return ods_faults(archive.read(parts["content.xml"]), request.name)
        # A text is stored once, but unpacked again for every cell that shows it.
        shared = parts.get("xl/sharedstrings.xml")
        texts = list(fromstring(archive.read(shared))) if shared else []
        longest = max((sum(map(len, text.itertext())) for text in texts), default=0)
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {link.get("Id"): PurePosixPath("/xl", link.attrib["Target"]) for link in links}
        return {
            sheet.attrib["name"]: _faults(archive.open(str(paths[link])[1:]), request, longest)
            for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            for attribute, link in sheet.items()
            if attribute.endswith("}id") and link
        }


def _faults(part: IO[bytes], request: TableRequest, longest_text: int) -> Faults:
    faults: Faults = {}
    row = height = width = filled = texts = 0
    for element in (element for _, element in iterparse(part) if element.tag.endswith("}row")):
        row, column = int(element.get("r", row + 1)), 0
        for cell in element:
            place, kind = cell.get("r", ""), cell.get("t")
            letters = place.rstrip("0123456789")
            row, column = int(place[len(letters) :] or row), _column(letters) or column + 1
            if len(cell):
                height, width = max(height, row), max(width, column)
                filled, texts = filled + 1, texts + (kind == "s")
                if kind == "e":
                    faults[row - 1, column - 1] = cell.findtext("{*}v") or "#ERROR"
                elif kind != "str" and cell[0].tag.endswith("}f") and not cell.findtext("{*}v"):
                    faults[row - 1, column - 1] = f"={cell[0].text or ''}"
        element.clear()
    limits.check_grid(request.name, height, width, filled)
    limits.check_memory(request.name, texts * longest_text)
    return faults


@lru_cache(limits.MAX_COLUMNS)
def _column(letters: str) -> int:
    """A is 1 and AA is 27."""
    return reduce(lambda number, letter: 26 * number + ord(letter) - 64, letters.upper()[:8], 0)
