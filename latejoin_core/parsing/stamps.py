"""Dates and times of day as people write them.

A stamp is cut into its day and its clock. Each distinct day and clock is then read once.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ORDERS = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y", "ymd": "%Y-%m-%d"}
YEARS = range(1950, 2200)  # any other, such as 1899 or 9999, is a program's way to say "no time"

# The patterns are for lower case, and mean the same to Python and to Arrow.
_SPACE = "\\s\u00a0\u202f"
_LETTER = "[a-zà-ÿ]"
_WEEKDAY = rf"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-z][a-z])\.?,? +|{_LETTER}+, +)?"
_FIELD = rf"(?:\d{{4}}|\d\d?(?:st|nd|rd|th)?|{_LETTER}{{3,}})[-./,_年月{_SPACE}]+"
_DAY = rf"(?:{_FIELD}{_FIELD}|\d\d?[a-z]{{3}})(?:\d{{4}}|\d\d?)日?"
_STAMP = rf"^{_WEEKDAY}(?P<day>{_DAY})(?:[-t_,.{_SPACE}]+(?:at )?(?P<clock>.*))?$"
# Other layouts, and how each becomes a day followed by a clock.
_LAYOUTS = {
    r"""^(?:['["]|="|dt#)(.*?)["\]]?$""": r"\1",
    r"^(\d\d?\W?[a-z]{3}\W?\d+):": r"\1 ",
    r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[-t_ ]?((?:\d\d)*(?:\D.*)?)$": r"\1-\2-\3 \4",
    r"^(\d\d)(\d\d)(\d\d(?:\d\d)?)[-t_ ](\d\d:?\d\d.*)$": r"\1-\2-\3 \4",
    rf"^(\d\d?(?::[\d:.]+(?: ?[ap]m)?| ?[ap]m)),? +({_DAY})$": r"\2 \1",
    rf"^{_WEEKDAY}([a-z]{{3}} +\d\d?) (\d\d?:.*) (\d{{4}})$": r"\1 \3 \2",
}
_CLOCK_LAYOUTS = {
    r"^([ap]m) ?(.*)": r"\2 \1",
    r"^(\d\d?)[-._h ](\d\d)[-._ ](\d\d)": r"\1:\2:\3",
    r"^(\d\d?)[-._h ](\d\d)": r"\1:\2",
    r"^(\d\d)(\d\d)(\d\d)": r"\1:\2:\3",
    r"^(\d\d?)(\d\d)": r"\1:\2",
}
_CLOCK = (
    r"^(?:(?P<hour>\d\d?)(?::(?P<minute>[0-5]?\d)(?::(?P<second>[0-6]?\d)"
    rf"(?:[.,:](?P<fraction>\d+))?)?)?[{_SPACE}]*(?:(?P<half>[ap])\.? ?m\.?)?)?"
    r" *(?P<zone>[a-z]{1,5}|[a-z_]+/[a-z_/]+)?"
    r" *(?:(?P<sign>[+-])(?P<ahead>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?(?: *[(\[].*| [a-z]+)?$"
)
_UNIVERSAL = ("z", "utc", "gmt")
_HOURS_AHEAD = {
    -8: "pst",
    -7: "pdt mst",
    -6: "mdt cst",
    -5: "cdt est",
    -4: "edt ast",
    -3: "adt",
    0: "z utc gmt wet",
    1: "bst ist west cet mez",
    2: "cest mesz eet",
    3: "eest",
    9.5: "acst",
    10: "aest",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_OFFSETS = {name: 3600 * hours for hours, names in _HOURS_AHEAD.items() for name in names.split()}


@dataclass(frozen=True, eq=False)
class Clocks:
    """For each cell, in seconds."""

    of_day: np.ndarray  # NaN if the cell is no time of day
    offsets: np.ndarray  # from UTC; NaN if the cell states none


def is_date(cell: str) -> bool:
    """Whether it is a date in some order of day, month and year, with or without a clock."""
    found = re.match(_STAMP, _laid_out(cell.strip().lower()))
    if found and is_clock(found["clock"] or "0:00"):
        day = plain_day(found["day"])
        for pattern in day_formats(day).values():
            with suppress(ValueError):
                return bool(datetime.strptime(day, pattern))
    return False


def is_clock(cell: str) -> bool:
    text = cell.strip().lower()
    for layout, plain in _CLOCK_LAYOUTS.items():
        text = re.sub(layout, plain, text)
    found = re.match(_CLOCK, text)
    return bool(found and found["hour"] and int(found["hour"]) <= 24)


def days_and_clocks(cells: pa.Array, example: str) -> tuple[pa.Array, pa.Array]:
    """Of cells that are laid out as the example is. Both are null where one is not."""
    text = pc.utf8_lower(cells)
    example = example.lower()
    for layout, plain in _LAYOUTS.items():
        if re.match(layout, example):
            example = re.sub(layout, plain, example)
            text = pc.replace_substring_regex(text, layout, plain)
    days, clocks = pc.extract_regex(text, _STAMP).flatten()
    return days, clocks


def plain_day(day: str) -> str:
    """Its three fields: "31st march, 2025" gives "31-mar-2025"."""
    fields = re.findall(rf"\d+|{_LETTER}{{3,}}", day)
    return "-".join(field if field.isdecimal() else field[:3] for field in fields)


def day_formats(day: str) -> dict[str, str]:
    """For a plain day and those like it, by the order of day, month and year."""
    month = "%b" if re.search(_LETTER, day) else "%m"
    year = "%Y" if re.search(r"\d{4}", day) else "%y"
    return {name: order.replace("%m", month).replace("%Y", year) for name, order in ORDERS.items()}


def read_clocks(clocks: pa.Array) -> Clocks:
    """An empty clock is midnight, which spreadsheets leave out."""
    encoded = pc.fill_null(clocks, "?").dictionary_encode()
    text = pc.utf8_lower(encoded.dictionary)
    for layout, plain in _CLOCK_LAYOUTS.items():
        text = pc.replace_substring_regex(text, layout, plain)
    found = pc.extract_regex(text, _CLOCK)
    fields = dict(zip((field.name for field in found.type), found.flatten(), strict=True))

    def number(name: str, prefix: str = "0") -> np.ndarray:
        digits = pc.utf8_replace_slice(fields[name], 0, 0, prefix)
        return pc.cast(digits, pa.float64()).to_numpy(zero_copy_only=False)

    half, sign = (fields[name].to_numpy(zero_copy_only=False) for name in ("half", "sign"))
    hour = np.where(half == "", number("hour"), number("hour") % 12 + 12 * (half == "p"))
    of_day = 3600 * hour + 60 * number("minute") + number("second") + number("fraction", "0.")
    of_day[number("hour") > 24] = np.nan
    stated = (3600 * number("ahead") + 60 * number("minutes")) * np.where(sign == "-", -1, 1)
    offsets = np.where(sign == "", _named_offsets(fields["zone"]), stated)
    places = encoded.indices.to_numpy()
    return Clocks(of_day[places], offsets[places])


def _named_offsets(zones: pa.Array) -> np.ndarray:
    """A name such as CST is not unique, so a column that has no other is in local time."""
    names = pd.Series(zones.to_numpy(zero_copy_only=False))
    present = set(names.dropna().unique()) - {""}
    known = _OFFSETS if len(present) > 1 else dict.fromkeys(_UNIVERSAL, 0)
    return names.map(known).to_numpy(float)


def _laid_out(cell: str) -> str:
    for layout, plain in _LAYOUTS.items():
        cell = re.sub(layout, plain, cell)
    return cell
