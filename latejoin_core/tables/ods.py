"""Error cells, such as #DIV/0!, in an ods file. calamine gives them as empty, or as 0."""

from itertools import product
from xml.etree.ElementTree import Element, fromstring

from latejoin_core import limits

# A sheet's faulty cells, by row and column from 0.
Faults = dict[tuple[int, int], str]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def ods_faults(content: bytes, name: str) -> dict[str, Faults]:
    if b">#" not in content and b">Err:" not in content:
        return {}
    sheets = fromstring(content).iter(f"{_TABLE}table")
    return {sheet.attrib[f"{_TABLE}name"]: _shown_errors(sheet, name) for sheet in sheets}


def _shown_errors(sheet: Element, name: str) -> Faults:
    """Programs type an error as they please, but all show it. Equal neighbours are stored once."""
    faults, rows = Faults(), range(0)
    for row in sheet.iter(f"{_TABLE}table-row"):
        rows, columns = _next_span(rows, row, "rows"), range(0)
        for cell in row:
            columns, shown = _next_span(columns, cell, "columns"), cell.findtext("{*}p", "")
            is_computed = f"{_TABLE}formula" in cell.attrib or "error" in cell.attrib.values()
            if is_computed and shown.startswith(("#", "Err:")):
                limits.check_grid(name, rows.stop, columns.stop, len(faults))
                faults |= dict.fromkeys(product(rows, columns), shown)
    return faults


def _next_span(last: range, element: Element, kind: str) -> range:
    return range(last.stop, last.stop + int(element.get(f"{_TABLE}number-{kind}-repeated", 1)))
