"""What loggers, test benches, NumPy and process historians do to a table."""

import re
from collections.abc import Sequence

from latejoin_core.names import feature_key, listing, quoted
from latejoin_core.tables.headers import TableRequest

Rows = Sequence[Sequence[str]]

_COMMENT = re.compile(r"# +(?!of\b)")  # "# of cycles" is a name
_TAG = re.compile(
    r"(tag|point|item|signal|sensor|channel|var|variable|parameter)[ _]?(name|id|path)?"
)
_VALUE = re.compile(r"((tag|var)[ _]?|v)?val(ue)?|wert|valeur")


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


def uncommented(lines: list[str], request: TableRequest) -> list[str]:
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


def check_one_row_per_record(
    headers: Sequence[str], records: Rows, request: TableRequest, warnings: list[str]
) -> None:
    """A historian exports one row for each time and tag, so its features run down a column."""
    keys = list(map(feature_key, headers))
    missing = {feature_key(name): name for name in request.features or ()}
    missing = {key: name for key, name in missing.items() if key not in keys}
    has_value = request.features is None and any(map(_VALUE.fullmatch, keys))
    for at, header in enumerate(headers if missing or has_value else ()):
        tags = dict.fromkeys(row[at].strip() for row in records if at < len(row))
        found = [tag for tag in tags if feature_key(tag) in missing]
        if found or (has_value and len(tags) > 1 and _TAG.fullmatch(keys[at])):
            problem = (
                "has one row for each tag, the long layout of a historian: "
                f"{listing(found or tags, 4)} run down the column {quoted(header)}. Pivot it to "
                "one row for each record and one column for each tag, or export it in the wide "
                "layout."
            )
            if found:
                raise request.refusal(problem)
            warnings.append(f"it {problem}")
