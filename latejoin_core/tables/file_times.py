"""What the paths of recordings say of their times and their machines."""

import re
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import quoted
from latejoin_core.parsing.times import read_times

# In English, German, French and Spanish.
_MONTHS = (
    "jan(uary?|vier)?|ene(ro)?",
    "feb(ruary?|rero)?|février",
    "mar(ch|s|zo)?|m(ä|ae)rz?",
    "apr(il)?|avril|abril",
    "may|mai|mayo",
    "jun[ei]?|juin|junio",
    "jul[yi]?|juillet|julio",
    "aug(ust)?|août|agosto",
    "sept?(ember|embre|iembre)?",
    "o[ck]t(ober|obre|ubre)?",
    "nov(ember|embre|iembre)?",
    "de[cz](ember)?|décembre|diciembre",
)
_YEAR = r"(?:19|20)\d\d"
_MONTH = rf"(?<![^\W\d_])(?:{'|'.join(_MONTHS)})(?![^\W\d_])"
_DAYS = (
    rf"{_YEAR}[-_./ ](?:\d\d?|{_MONTH})[-_./ ]\d\d?(?![\d.]?\d|\.[a-z]\w*$)",
    rf"{_YEAR}[-_. ]?[01]\d[-_. ]?[0-3]\d",
    rf"\d\d?[-_. ](?:\d\d?|{_MONTH})[-_. ](?:{_YEAR}|\d\d)(?!\d)",
    rf"{_MONTH}[-_. ]\d\d?,?[-_. ]{_YEAR}",
    r"1\d{9}(?:\d{3})?(?!\d)",
)
_CLOCK = r"(?:\D*?([0-2]\d)(?:([0-5]\d)([0-5]\d)?(?!\d)|[-_.:h]([0-5]\d)(?:[-_.:m]([0-5]\d))?))?"
_CALENDAR = rf"{_YEAR}|\d\d?[-_.]\d\d?[-_.]\d\d|{_MONTH}|day|tag|week|woche|[ck]w|month|year"
_PERIOD = re.compile(rf"[\W\d_]*(({_CALENDAR})[\W\d_]*)+")
_TURN = re.compile(r"(run|batch|part|session|shift|[qw])?[\W\d_]*")


def path_times(paths: list[str], dates: str | None, notes: list[str]) -> pd.Series | None:
    """Missing for a path that holds none. None if most hold none."""
    for day in _DAYS:
        pattern = re.compile(rf".*(?<!\d)(?P<day>{day}){_CLOCK}")
        found = [pattern.match(path.lower()) for path in paths]
        if 2 * sum(map(bool, found)) > len(paths):
            has_clocks = all(_clock(one) for one in found if one)
            stamps = [_stamp(one, has_clocks) if one else "" for one in found]
            column = pd.Series(stamps, dtype="string", name="file")
            return read_times(column, np.arange(len(paths)) + 1, dates, notes)
    return None


def times_from_paths(paths: list[str], dates: str | None, notes: list[str]) -> pd.Series:
    if (times := path_times(paths, dates, notes)) is None:
        raise InputError(
            f"{quoted(paths[0])} holds no date. Name the files like run_20250331_140500.wav, or "
            "leave out --time file."
        )
    return times


def path_months(paths: list[str]) -> np.ndarray | None:
    """A count of months. With no years, it starts after the longest absence, as from November."""
    months, years = np.zeros(len(paths), int), np.zeros(len(paths), int)
    for at, path in enumerate(map(str.lower, paths)):
        year = re.search(rf"(?<!\d){_YEAR}(?!\d)", str(PurePosixPath(path).parent))
        years[at] = int(year[0]) if year else 0
        if named := re.search(_MONTH, path):
            months[at] = [bool(re.fullmatch(one, named[0])) for one in _MONTHS].index(True)
        elif numbered := re.search(rf"(?<!\d)([01]?\d)[-_. ]{_YEAR}/", path):
            months[at] = int(numbered[1]) - 1
        else:
            return None
    if years.all():
        return 12 * years + months
    present = np.unique(months)
    absences = np.diff(present, prepend=present[-1] - 12)
    return (months - present[absences.argmax()]) % 12


def machine_folder(path: str) -> str:
    """The folders above a file, less those that name a period: "pump 3/2025/March" is "pump 3"."""
    kept = []
    in_period = False
    for name in PurePosixPath(path).parent.parts:
        in_period = bool(_PERIOD.fullmatch(name.lower())) or (in_period and name.isdecimal())
        kept += [] if in_period else [name]
    return "/".join(kept)


def count_turns(folders: list[str]) -> bool:
    """Whether they are named like "run 1" and "run 2", which more likely follow each other."""
    return all(_TURN.fullmatch(name.lower()) for name in folders)


def _clock(found: re.Match[str]) -> list[str]:
    """The hours, the minutes and any seconds. Four bare digits may as well count the files."""
    hour, *rest = found.groups()[-5:]
    fields = [hour, *filter(None, rest)]
    is_bare = (
        rest[0] and not rest[1] and not re.match(r"[-_t ]?\d", found.string[found.end("day") :])
    )
    return fields if hour and int(hour) <= 24 and not is_bare else []


def _stamp(found: re.Match[str], with_clock: bool) -> str:
    day = re.sub(_MONTH, _month_number, found["day"])
    if day.isdecimal() and len(day) > 8:  # since 1970
        return day
    return f"{day} {':'.join(_clock(found))}" if with_clock else day


def _month_number(name: re.Match[str]) -> str:
    english = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
    return next(
        own for own, one in zip(english, _MONTHS, strict=True) if re.fullmatch(one, name[0])
    )
