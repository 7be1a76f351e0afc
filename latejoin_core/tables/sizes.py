"""Refusing a table that is too large, while refusing is still cheap."""

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import printable

# Titles, units and footers take rows too, so a count of rows may pass the limit by this many.
SPARE_ROWS = 200

# Real tables pack to between a half and a thirtieth of their size.
_LARGEST_PACKING_RATIO = 200
_HARMLESS_BYTES = 2**27


def check_records(source: str, records: int) -> None:
    if records > limits.MAX_RECORDS:
        raise InputError(
            f"{printable(source)} has more than {limits.MAX_RECORDS:,} records, the limit for "
            "one table. Split it, or take a sample."
        )


def check_features(source: str, features: int) -> None:
    if features > limits.MAX_FEATURES:
        raise InputError(
            f"{printable(source)} has {features:,} features; the limit is "
            f"{limits.MAX_FEATURES:,}. Remove columns, or leave them out with --ignore."
        )


def check_columns(source: str, columns: int) -> None:
    if columns > limits.MAX_COLUMNS:
        raise InputError(
            f"{printable(source)} has {columns:,} columns; the limit is {limits.MAX_COLUMNS:,}, "
            f"of which {limits.MAX_FEATURES:,} may be features. A record should be a row."
        )


def check_unpacked(source: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_HARMLESS_BYTES, _LARGEST_PACKING_RATIO * packed):
        raise InputError(
            f"{printable(source)} unpacks to more than {_LARGEST_PACKING_RATIO} times its size, "
            "which is past the limit. If it is a real table, save it as plain CSV."
        )


def check_memory(source: str, needed: int) -> None:
    if needed <= _HARMLESS_BYTES:
        return
    import psutil

    installed = psutil.virtual_memory().total
    if needed > installed:
        raise InputError(
            f"{printable(source)} needs about {needed / 2**30:,.1f} GiB of memory, and this "
            f"machine has {installed / 2**30:,.1f} GiB. Split it, or take a sample."
        )
