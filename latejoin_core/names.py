"""When two names are the same name, and how to show a name safely."""

import difflib
import os
import re
import shlex
import subprocess
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from latejoin_core.errors import InputError

_WORDS_FOR_HEALTHY = ("healthy", "normal", "good", "ok")
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
# "1,000" is left alone: it may be one or a thousand.
_NUMBER = re.compile(r"(?![+-]?[1-9][0-9]{0,2},[0-9]{3}$)([+-]?)([0-9]+)(?:[.,]([0-9]+))?")
_BARE = re.compile(r'[\w.:=/\\+-]+|".*"')
_LONGEST_SHOWN = 80


@lru_cache(maxsize=2**15)
def feature_key(name: str) -> str:
    """What two column names share if they differ only in case, spacing or Unicode form."""
    folded = unicodedata.normalize("NFKC", name.translate(_INVISIBLE)).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())


def label_key(label: str) -> str:
    """Like `feature_key`, and one number is one label: "1", "01", "1.0" and "1,0" match."""
    key = feature_key(label)
    number = _NUMBER.fullmatch(key.replace("−", "-"))
    if number is None:
        return key
    size = _decimal(number[2].lstrip("0") or "0", number[3])
    return f"-{size}" if number[1] == "-" and size != "0" else size


def tidy_label(label: str) -> str:
    """The spelling to show: "Worn " becomes "Worn" and "1.0" becomes "1", but "007" stays."""
    text = " ".join(unicodedata.normalize("NFC", label.translate(_INVISIBLE)).split())
    number = _NUMBER.fullmatch(text)
    return text if number is None else number[1] + _decimal(number[2], number[3])


def near_misses(label: str, names: Iterable[str]) -> list[str]:
    """The names that `label` could be a slip for, as "lose" for "loose". The likeliest is first."""
    spelled = {label_key(name): name for name in names}
    close = difflib.get_close_matches(label_key(label), spelled, len(spelled) or 1, cutoff=0.65)
    return [spelled[key] for key in close]


def healthy_by_name(classes: Iterable[str]) -> str | None:
    """The first that is called as healthy classes usually are."""
    return next((name for name in classes if label_key(name) in _WORDS_FOR_HEALTHY), None)


def healthy_class(name: str, classes: Iterable[str]) -> str:
    """The class that a user calls healthy, as the model spells it."""
    spelled = {label_key(each): each for each in dict.fromkeys(classes)}
    if label_key(name) in spelled:
        return spelled[label_key(name)]
    close = near_misses(name, spelled.values())
    choices = f"Choose from {listing(spelled.values(), most=20)}."
    remedy = f"Did you mean {quoted(close[0])}?" if close else choices
    raise InputError(f"There is no class {quoted(name)} to call healthy. {remedy}")


def twin_warnings(labels: Iterable[str]) -> list[str]:
    """For labels that are one number but different codes, such as 2.5 and 2.50.

    Nothing in the text says which is meant, and classes can be joined later but never parted.
    """
    numbers: dict[str, dict[str, str]] = {}
    for label in labels:
        if "." in (key := label_key(label)) and _NUMBER.fullmatch(key):
            numbers.setdefault(key.rstrip("0"), {}).setdefault(key, label)
    return [
        f"{listing(twins.values())} are different classes, as the codes 1.1 and 1.10 would be. "
        "If they are one, write it one way everywhere. A spreadsheet drops a closing zero."
        for twins in numbers.values()
        if len(twins) > 1
    ]


def printable(text: str) -> str:
    """Users' text for a terminal, with control and escape characters shown and not obeyed."""
    if text.isprintable():
        return text
    return "".join(ascii(letter)[1:-1] if _is_control(letter) else letter for letter in text)


def quoted(text: str) -> str:
    """One name or cell for a message: printable, in quotes, and cut short if it is very long."""
    shown = text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 3] + "..."
    return f"'{printable(shown)}'"


def listing(names: Iterable[str], most: int = 6) -> str:
    """Names for a message, such as "'a', 'b' and 3 more"."""
    everything = list(names)
    shown = [quoted(str(name)) for name in everything[:most]]
    if len(everything) > most:
        shown.append(f"{len(everything) - most:,} more")
    if len(shown) < 2:
        return shown[0] if shown else "none"
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def row_listing(rows: Iterable[int], most: int = 5) -> str:
    """Row numbers for a message, such as "rows 4, 9 and 2 more"."""
    numbers = list(map(str, rows))
    return f"row{'s' * (len(numbers) != 1)} " + listing(numbers, most).replace("'", "")


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 record", "1,200 records" or "2 classes"."""
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def command_line(words: Iterable[object], windows: bool = os.name == "nt") -> str:
    """Words to paste into this machine's shell. Windows' cmd knows no single quotes."""
    if not windows:
        return shlex.join(map(str, words))
    # list2cmdline quotes only a word with a space in it, and & or ( would end an unquoted one.
    escaped = (subprocess.list2cmdline([str(word)]) for word in words)
    return " ".join(word if _BARE.fullmatch(word) else f'"{word}"' for word in escaped)


def _decimal(whole: str, fraction: str | None) -> str:
    """Closing zeros count, since 1.1 and 1.10 are different codes. No code is 1.0 or 0.50."""
    digits = (fraction or "").rstrip("0")
    if not digits:
        return whole
    return f"{whole}.{fraction if whole.strip('0') else digits}"


def _is_control(letter: str) -> bool:
    category = unicodedata.category(letter)
    return category in ("Cc", "Cs", "Zl", "Zp") or letter in _DIRECTION_OVERRIDES
