"""Which of a recording's columns are its channels, and which is its clock."""

import re
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, quoted
from latejoin_core.recordings.clocks import STAMPS, is_even, is_index, is_time, rises
from latejoin_core.recordings.columns import Column
from latejoin_core.recordings.mismatch import ALIAS
from latejoin_core.recordings.options import NO_CLOCK, Options

# Why a column is left out, where nobody would have taken it for a sensor.
PLAINLY_NO_SENSOR = TELLS_TIME, INDEX, EMPTY, SPEED = "a clock", "an index", "empty", "the speed"
IDLE = COUNTS, STANDS_STILL = "counting", "standing still"
_CHOSEN = "the chosen clock"


@dataclass(frozen=True)
class Roles:
    channels: dict[str, Column]  # by the name that the features get
    clocks: list[Column]  # those that could be the clock, had the user not chosen
    time: Column | None  # the user's choice
    choice: str | None  # how to make that choice again
    reasons: dict[str, str]  # for every column: why it is no sensor, or ""


def assign_roles(columns: list[Column], options: Options) -> Roles:
    recipe = options.recipe
    choice = options.time or (recipe.time if recipe else None)
    at = _position(columns, choice) if choice and choice != NO_CLOCK else None
    if at is not None and (columns[at].unfit or not rises(columns[at])):
        at = None
    if at is not None and choice and choice.isdecimal():
        choice = columns[at].name or f"column {at + 1}"
    columns, reasons = _judged(columns, at)
    if at is None and options.time not in (None, NO_CLOCK):
        raise InputError(
            f"has no rising times in {quoted(choice or '')}. {_offer(columns)} --time."
        )
    if wanted := options.channels or (recipe.channels if recipe else ()):
        channels = dict(_chosen(columns, name) for name in wanted)
        if len(set(channels.values())) < len(wanted):
            raise InputError("would give one column twice. Name each once in --channels.")
    else:
        fit = [one for one in columns if not reasons[one.name]]
        fit = fit or [one for one in columns if reasons[one.name] in IDLE]
        channels = {one.name: one for one in fit}
    if not channels:
        raise InputError(
            f"has no channel of numbers{', only ' * bool(reasons)}{with_reasons(reasons)}."
        )
    (length, _), *others = {(one.length, one.rate) for one in channels.values()}
    if others:
        raise InputError("has channels of different lengths or rates. Choose with --channels.")
    if at is not None and columns[at].length != length:
        raise InputError("has more or fewer times than samples. Choose another column with --time.")
    # The user may know that a column is a sensor, though it rises like a clock.
    spare = [one for one in columns if one.length == length and one not in channels.values()]
    clocks = [one for why in (TELLS_TIME, INDEX) for one in spare if reasons[one.name] == why]
    return Roles(channels, clocks, None if at is None else columns[at], choice, reasons)


def with_reasons(columns: dict[str, str]) -> str:
    """Such as "'hour' and 'minute' (standing still), 'packet' (counting)"."""
    return ", ".join(
        f"{listing(name for name in columns if columns[name] == why)} ({why})"
        for why in dict.fromkeys(columns.values())
    )


def _judged(columns: list[Column], time_at: int | None) -> tuple[list[Column], dict[str, str]]:
    """A name for each column. Unnamed channels are numbered from the first that is no clock."""
    named, reasons, sensors = [], {}, 0
    last = max((at for at, column in enumerate(columns) if not column.unfit), default=0)
    for at, column in enumerate(columns):
        is_leading = not sensors and at < last
        if column.unfit:
            reason = column.unfit
        elif is_time(column):
            reason = TELLS_TIME
        elif is_index(column) or (is_leading and _runs_on(next(column.blocks()))):
            reason = INDEX
        elif is_leading and at == time_at:
            reason = _CHOSEN
        else:
            sensors += 1
            reason = _CHOSEN if at == time_at else _idleness(column)
            column = replace(column, name=column.name or f"channel {sensors}")
        is_named = column.name and column.name not in reasons
        named.append(column if is_named else replace(column, name=f"column {at + 1}"))
        reasons[named[-1].name] = reason
    live = [(one.rate or 0, one.length) for one in named if not reasons[one.name]]
    for one in named if live else ():
        if reasons[one.name] in ("", *IDLE) and (one.rate or 0, one.length) != max(live):
            reasons[one.name] = "of another length or a lower rate"
    return named, reasons


def _runs_on(values: np.ndarray) -> bool:
    return is_even(values) and not (np.diff(values) < 0).any()


def _idleness(column: Column) -> str:
    """A counter may start again. One part of a time, such as its seconds, ticks only rarely."""
    reason = STANDS_STILL
    for block in column.blocks():
        steps = np.diff(known := block[np.isfinite(block)])
        if not steps.any():
            continue
        if 4 * np.count_nonzero(steps < 0) > len(steps):
            return ""
        ticks = (steps == 0) | (steps == 1) | ((known[1:] <= 1) & (known[:-1] == known.max()))
        if not ((ticks.all() and known.max() > 1) or is_even(block, jitter=0.3)):
            return ""
        reason = COUNTS
    return reason


def _chosen(columns: list[Column], wanted: str) -> tuple[str, Column]:
    at = _position(columns, wanted)
    own, _, alias = wanted.rpartition(ALIAS)
    if at is None and own and alias.strip():
        return alias.strip(), _chosen(columns, own.strip())[1]
    if at is None:
        raise InputError(f"has no channel {quoted(wanted)}. {_offer(columns)} --channels.")
    column = columns[at]
    if column.unfit or column.unit == STAMPS:
        problem = f"{quoted(column.name)} is {column.unfit or TELLS_TIME}"
        raise InputError(f"cannot give that channel: {problem}. {_offer(columns)} --channels.")
    is_own = wanted.isdecimal() or feature_key(wanted) == feature_key(column.name)
    return column.name if is_own else wanted, column


def _position(columns: list[Column], wanted: str) -> int | None:
    """By name, by position, or by the end of a name: "DE_time" finds "X097_DE_time"."""
    key, keys = feature_key(wanted), [feature_key(column.name) for column in columns]
    if key in keys:
        return keys.index(key)
    if place := re.fullmatch(r"(?:column )?(\d+)", key):
        return int(place[1]) - 1 if 0 < int(place[1]) <= len(columns) else None
    ending = [at for at, own in enumerate(keys) if re.search(rf"[._ ]{re.escape(key)}$", own)]
    return ending[0] if len(ending) == 1 else None


def _offer(columns: list[Column]) -> str:
    names = listing((column.name for column in columns), 12)
    return f"Its columns are {names}: choose by name or position with"
