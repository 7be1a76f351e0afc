"""Column names: which ones the caller wants, and where they are."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, printable, quoted
from latejoin_core.parsing.footers import drop_footer
from latejoin_core.parsing.request import FileRequest
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.parsing.subtotals import drop_subtotals
from latejoin_core.recordings.mismatch import mismatch, new_names

# What historians call the column that names a reading's tag, and that of its value.
TAG_NAME = re.compile(r"(tag|point|var)[ _]?(name|id|index|path)?|_field|messstelle|datenpunkt")
SENSOR_NAME = re.compile(r"(signal|sensor|channel|variable|parameter|metric)[ _]?(name|id|path)?")
VALUE_NAME = re.compile(
    r"_?((tag|var|float|double|num|numeric|raw|v)[ _]?)?val(ue)?( ?y)?|v|(mess)?wert|valeur|valore?"
    r"|waarde|reading"
)
_WIDEST_LONG_LAYOUT = 32  # columns


class MissingColumns(InputError):  # noqa: N818
    """A table lacks the columns named in `missing`."""

    def __init__(self, message: str, missing: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing = tuple(missing)


@dataclass(frozen=True, kw_only=True)
class TableRequest(FileRequest):
    """The arguments of `read_table`, and the user's choices. `features` None infers them."""

    label: str | None = None
    features: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    optional_label: bool = False
    use: str = ""  # columns that are features whatever they look like, with commas between
    channels: tuple[str, ...] = ()  # as chosen. An alias renames the features of a table too.

    @property
    def keys(self) -> set[str]:
        label = () if self.label is None or self.optional_label else (self.label,)
        return set(map(feature_key, (*label, *(self.features or ()))))

    def label_column(self, headers: Sequence[str]) -> int | None:
        is_present = feature_key(self.label or "") in map(feature_key, headers)
        if self.label is None or (self.optional_label and not is_present):
            return None
        return find_columns(self.name, headers, [self.label], "label")[0]

    def open_columns(self, headers: Sequence[str]) -> list[int]:
        """Positions of the named columns that are neither the label nor ignored."""
        closed = {"", *map(feature_key, (self.label or "", *self.ignore))}
        return [at for at, name in enumerate(headers) if feature_key(name) not in closed]

    def candidates(self, headers: Sequence[str]) -> list[int]:
        """Positions of the columns that may be features, in the order of the result."""
        label = self.label_column(headers)
        if self.features is None:
            return self.open_columns(headers)
        names = new_names(headers, self.channels)
        offered = [names.get(header, header) for header in headers]
        positions = find_columns(self.name, offered, self.features, "feature")
        if label is not None and label in positions:
            raise self.refusal(
                f"has {quoted(headers[label])} as a feature of the model, so it cannot be the "
                "label. Name the column that holds each record's class."
            )
        return positions

    def may_be_long(self, headers: Sequence[str]) -> bool:
        """Whether the headers allow for a row for each time and tag, as a historian exports."""
        keys = set(map(feature_key, headers))
        if not 3 <= len(headers) <= _WIDEST_LONG_LAYOUT:
            return False
        if self.features is None:
            return any(
                name.fullmatch(key) for name in (TAG_NAME, SENSOR_NAME, VALUE_NAME) for key in keys
            )
        return bool(self.features) and keys.isdisjoint(map(feature_key, self.features))

    def possible_numbers(self, headers: Sequence[str]) -> list[int]:
        """Positions of the columns that are worth reading as numbers before they have a role."""
        if self.may_be_long(headers):
            named = [
                at for at, name in enumerate(headers) if VALUE_NAME.fullmatch(feature_key(name))
            ]
            return [at for at in self.open_columns(headers) if at in named]
        return self.candidates(headers)

    def check_rows(self, headers: Sequence[str], rows: int) -> None:
        if rows > limits.MAX_RECORDS:
            check = limits.check_readings if self.may_be_long(headers) else limits.check_records
            check(self.name, rows)

    def drop_summaries(self, sheet: Sheet) -> None:
        """Totals, limits and closing notes. A sheet that gives no features keeps every row."""
        if self.features == ():
            return
        keys = list(map(feature_key, sheet.headers))
        label = keys.index(key) if (key := feature_key(self.label or "")) and key in keys else None
        drop_footer(sheet, label)
        if not self.may_be_long(sheet.headers):  # where a tag may be called "Flow total"
            drop_subtotals(sheet, label)


def find_columns(name: str, headers: Sequence[str], wanted: Sequence[str], role: str) -> list[int]:
    """The position of each wanted name. A missing one is an error that suggests a near miss."""
    positions = {feature_key(header): at for at, header in enumerate(headers) if header}
    missing = [header for header in wanted if feature_key(header) not in positions]
    if not missing:
        return [positions[feature_key(header)] for header in wanted]
    spare = sorted(positions.keys() - set(map(feature_key, wanted)))
    remedy = f"Its columns are {listing(filter(None, headers), 12)}. " + (
        "Name one of them with --label." if role == "label" else "Add what is missing."
    )
    for near in difflib.get_close_matches(feature_key(missing[0]), spare, n=1, cutoff=0.75):
        found = headers[positions[near]]
        garbled = "" if found.isascii() else ", or name the file's encoding with --encoding"
        remedy = f"If {quoted(found)} is {quoted(missing[0])}, rename it{garbled}."
    if role == "feature" and (cause := mismatch(headers, wanted, "the model")):
        raise InputError(f"{printable(name)} {cause}")
    columns = "column" if len(missing) == 1 else "columns"
    message = f"{printable(name)} is missing the {role} {columns} {listing(missing)}. {remedy}"
    raise MissingColumns(message, missing) if role == "feature" else InputError(message)
