"""Column names: which ones the caller wants, and where they are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, printable, quoted

# What pandas calls a column that it found without a name, or an index that it stored.
_PLACEHOLDER = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class Request:
    """The columns that the caller asked for. With `features` None they are inferred."""

    label: str | None = None
    features: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    optional_label: bool = False

    @property
    def known_keys(self) -> set[str]:
        """Names that the header row must hold, which is how it is told from a title."""
        label = () if self.label is None or self.optional_label else (self.label,)
        return {feature_key(name) for name in (*label, *(self.features or ()))}

    def label_column(self, source: str, headers: Sequence[str]) -> int | None:
        if self.label is None:
            return None
        if self.optional_label and feature_key(self.label) not in map(feature_key, headers):
            return None
        return find_columns(source, headers, [self.label], "label")[0]

    def candidates(self, source: str, headers: Sequence[str]) -> list[int]:
        """Positions of the columns that may be features, in the order of the result."""
        label = self.label_column(source, headers)
        if self.features is None:
            ignored = {"", *map(feature_key, self.ignore)}
            kept = (at for at, name in enumerate(headers) if feature_key(name) not in ignored)
            return [at for at in kept if at != label]
        if not self.features:
            raise InputError("The list of features is empty. Name at least one.")
        positions = find_columns(source, headers, self.features, "feature")
        if label is not None and label in positions:
            raise InputError(
                f"{printable(source)}: {quoted(headers[label])} is a feature of the model, "
                "so it cannot be the label. Name the column that holds each record's class."
            )
        return positions


def tidy_headers(source: str, names: Sequence[object], row: int | None = None) -> list[str]:
    """Names as text without stray spaces, "" for an unnamed column. A duplicate is an error."""
    headers = [_tidy(name) for name in names]
    first: dict[str, int] = {}
    for position, name in enumerate(headers):
        key = feature_key(name)
        if key and first.setdefault(key, position) != position:
            place = printable(source) if row is None else f"{printable(source)}, row {row}"
            raise InputError(
                f"{place}: duplicate header {quoted(name)} in columns {first[key] + 1} and "
                f"{position + 1}. Names match whatever their case and spacing; rename one."
            )
    return headers


def find_columns(
    source: str, headers: Sequence[str], wanted: Sequence[str], role: str
) -> list[int]:
    """The position of each wanted name. A missing one is an error that suggests a near miss."""
    positions = {feature_key(name): at for at, name in enumerate(headers) if name}
    keys = [feature_key(name) for name in wanted]
    missing = [name for name, key in zip(wanted, keys, strict=True) if key not in positions]
    if not missing:
        return [positions[key] for key in keys]
    import difflib

    spare = sorted(positions.keys() - set(keys))
    near = difflib.get_close_matches(feature_key(missing[0]), spare, n=1, cutoff=0.75)
    if near:
        remedy = f"If {quoted(headers[positions[near[0]]])} is {quoted(missing[0])}, rename it."
    else:
        remedy = f"Its columns are {listing(filter(None, headers), 12)}. " + (
            "Name one of them with --label."
            if role == "label"
            else "Add what is missing, or correct the header."
        )
    columns = "column" if len(missing) == 1 else "columns"
    raise InputError(
        f"{printable(source)} is missing the {role} {columns} {listing(missing)}. {remedy}"
    )


def _tidy(name: object) -> str:
    if isinstance(name, tuple):
        return " ".join(filter(None, map(_tidy, name)))
    text = "" if name is None else " ".join(str(name).replace("\ufeff", "").split())
    return "" if _PLACEHOLDER.fullmatch(text) or not feature_key(text) else text
