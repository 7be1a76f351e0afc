"""What loggers, test benches, NumPy and process historians do to a table."""

import re
from collections.abc import Sequence

from latejoin_core.parsing.request import FileRequest

Rows = Sequence[Sequence[str]]

ANNOTATION = r"#(?:group|datatype|default)\b"  # InfluxDB puts these rows above each of its tables
_COMMENT = re.compile(r"# +(?!of\b)")  # "# of cycles" is a name


def header_row(head: Rows) -> int | None:
    """Where the header is in a format whose preamble can be as wide as its records."""
    first = [row[0] if row else "" for row in head]
    if first[0] == "TOA5" and len(head) > 1:  # Campbell Scientific
        return 1
    if first[0] == "LabVIEW Measurement" and "X_Value" in first:
        return first.index("X_Value")
    return None


def cells_needed(headers: Sequence[str]) -> int:
    """How many cells a whole row has. LabVIEW leaves its last one out unless it has a comment."""
    named = max((at + 1 for at, name in enumerate(headers) if name), default=0)
    return named - (headers[0] == "X_Value" and headers[named - 1] == "Comment")


def uncommented(lines: list[str], request: FileRequest) -> list[str]:
    """`numpy.savetxt` writes its header as a comment, which may be the last of several."""
    comments = next((at for at, line in enumerate(lines) if not _COMMENT.match(line)), 0)
    if not comments or any(key.startswith("# ") for key in request.keys):
        return lines
    bare = [_COMMENT.sub("", line, count=1) for line in lines[:comments]]
    if request.is_waveform:  # the others may state its rate
        return bare + lines[comments:]
    below = lines[comments]
    marks = [mark for mark in "\t;|," if mark in below]
    if marks:
        fitting = [line for line in bare if line.count(marks[0]) == below.count(marks[0])][:1]
    else:
        fitting = [line for line in bare if len(line.split()) == len(below.split())][-1:]
    is_record = re.search(r"(^|[\s;|,])[+-]?\d[\d.eE+-]*([\s;|,]|$)", below)
    return [line if is_record and line in fitting else "\n" for line in bare] + lines[comments:]
