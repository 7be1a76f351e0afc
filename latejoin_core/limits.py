"""The largest inputs that are accepted. Anything larger is refused before memory is spent."""

from latejoin_core.errors import InputError
from latejoin_core.names import printable

MAX_RECORDS = 2_000_000
MAX_READINGS = 50_000_000  # rows of a table that has one for each time and tag
MAX_FEATURES = 4_096
MAX_CLASSES = 256
MAX_SITES = 1_000
MAX_SECURE_SITES = 100  # each pair of sites agrees on a mask in each round
MAX_PROCESS_SITES = 100  # on one machine, each with processes of its own
MAX_BUNDLE_BYTES = 2**30

# Features and identifiers together: the width of an Excel sheet.
MAX_COLUMNS = 16_384
# The square of a larger value overflows the 32-bit floats that the networks compute in.
MAX_MAGNITUDE = 1e18
# Titles, units and footers take rows too, so a count of rows may pass the limit by this many.
SPARE_ROWS = 200

# Real tables pack to between a half and a thirtieth of their size.
_LARGEST_PACKING_RATIO = 200
_HARMLESS_BYTES = 2**27
_HARMLESS_GRID = 2**22
_SPARSEST_GRID = 50
_BYTES_PER_CELL = 80


def check_sites(sites: int, secure: bool = False) -> None:
    if secure and sites > MAX_SECURE_SITES:
        raise InputError(
            f"A secure session takes up to {MAX_SECURE_SITES} sites, not {sites:,}. "
            f"Without --secure, it takes {MAX_SITES:,}."
        )
    if not 1 <= sites <= MAX_SITES:
        raise InputError(f"A federation takes 1 to {MAX_SITES:,} sites, not {sites:,}.")


def check_records(source: str, records: int) -> None:
    if records > MAX_RECORDS:
        raise InputError(
            f"{printable(source)} has more than {MAX_RECORDS:,} records, the limit for "
            "one table. Split it, or take a sample."
        )


def check_readings(source: str, readings: int) -> None:
    if readings > MAX_READINGS:
        raise InputError(
            f"{printable(source)} has more than {MAX_READINGS:,} rows, the limit for one export. "
            "Export a shorter period, or fewer tags."
        )


def check_features(source: str, features: int) -> None:
    if features > MAX_FEATURES:
        raise InputError(
            f"{printable(source)} has {features:,} features; the limit is "
            f"{MAX_FEATURES:,}. Remove columns, or leave them out with --ignore."
        )


def check_columns(source: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{printable(source)} has {columns:,} columns; the limit is {MAX_COLUMNS:,}, "
            f"of which {MAX_FEATURES:,} may be features. A record should be a row."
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


def check_grid(source: str, height: int, width: int, filled: int | None = None) -> None:
    """A workbook's sheet is held as a full grid, however few of its cells are filled."""
    if filled is not None and height * width > max(_HARMLESS_GRID, _SPARSEST_GRID * filled):
        raise InputError(
            f"{printable(source)} has a sheet that reaches row {height:,} and column {width:,} but "
            "is nearly all empty. Delete the stray cells far from the table."
        )
    check_records(source, height - SPARE_ROWS)
    check_columns(source, width)
    check_memory(source, _BYTES_PER_CELL * height * width)
