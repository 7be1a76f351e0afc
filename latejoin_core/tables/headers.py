"""Column names: which ones the caller wants, and where they are."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, printable, quoted
from latejoin_core.recordings.recipe import Extraction, spectrum_behind
from latejoin_core.recordings.released import at_released_rate

# What pandas calls a column that it found without a name, or an index that it stored.
_PLACEHOLDER = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")


class MissingColumns(InputError):  # noqa: N818
    """A table lacks the columns named in `missing`."""

    def __init__(self, message: str, missing: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing = tuple(missing)


@dataclass(frozen=True)
class TableRequest:
    """The arguments of `read_table`. With `features` None they are inferred."""

    name: str
    label: str | None = None
    features: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    optional_label: bool = False
    encoding: str | None = None
    is_waveform: bool = False  # its rows are samples, of which there may be any number

    def refusal(self, problem: str) -> InputError:
        return InputError(f"{printable(self.name)} {problem}")

    @property
    def keys(self) -> set[str]:
        """Names that the header row must hold, which is how it is told from a title."""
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
        named, _ = at_released_rate(headers, self.features)
        positions = find_columns(self.name, named, self.features, "feature")
        if label is not None and label in positions:
            raise self.refusal(
                f"has {quoted(headers[label])} as a feature of the model, so it cannot be the "
                "label. Name the column that holds each record's class."
            )
        return positions


def tidy_headers(place: str, names: Sequence[object]) -> list[str]:
    """Names as text without stray spaces, "" for an unnamed column. A duplicate is an error."""
    headers, first = list(map(_tidy, names)), dict[str, int]()
    for at, key in enumerate(map(feature_key, headers)):
        if key and first.setdefault(key, at) != at:
            raise InputError(
                f"{printable(place)}: duplicate header {quoted(headers[at])} in columns "
                f"{first[key] + 1} and {at + 1}. Names match whatever their case and spacing; "
                "rename one."
            )
    return headers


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
    ours, theirs = Extraction.of(wanted), Extraction.of(headers)
    if ours and theirs and {*map(spectrum_behind, missing)} - {*map(spectrum_behind, headers)}:
        lacking = "Welch's spectra" if theirs.periodogram else "the spectra of whole records"
        raise InputError(
            f"{printable(name)} lacks {lacking}, which the bundle has. Give the recordings "
            "themselves in place of this table."
        )
    if ours and theirs and ours.span != theirs.span:
        raise InputError(
            f"{printable(name)} has {theirs}, not {ours}. Give the recordings themselves, or "
            "extract them with the same --window, --rate and --time."
        )
    columns = "column" if len(missing) == 1 else "columns"
    message = f"{printable(name)} is missing the {role} {columns} {listing(missing)}. {remedy}"
    raise MissingColumns(message, missing) if role == "feature" else InputError(message)


def _tidy(name: object) -> str:
    if isinstance(name, tuple):
        return " ".join(filter(None, map(_tidy, name)))
    text = "" if name is None else " ".join(str(name).replace("\ufeff", "").split())
    return "" if _PLACEHOLDER.fullmatch(text) or not feature_key(text) else text
