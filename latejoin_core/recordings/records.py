"""One recording as rows of features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import counted, feature_key, quoted, row_listing
from latejoin_core.recordings.channels import Roles, assign_roles
from latejoin_core.recordings.clocks import Timing, read_clock
from latejoin_core.recordings.columns import BLOCK, Column, Recording, Span
from latejoin_core.recordings.formulas import (
    MOST_HELD,
    Reader,
    extract,
    extract_by_block,
    feature_names,
)
from latejoin_core.recordings.options import NO_CLOCK, SHORTEST_WINDOW, Options
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.recordings.samples import bridged

_SAMPLES_AT_ONCE = 2**15  # of all channels: few enough to stay in the processor's cache
_BYTES_PER_SAMPLE = 130  # of a record that is taken whole, as a periodogram takes it


@dataclass(frozen=True, eq=False)
class Records:
    recipe: Extraction
    values: np.ndarray
    starts: np.ndarray  # each record's first sample
    timing: Timing
    reasons: dict[str, str]  # for every column: why it is no sensor, or ""
    unused: list[str]  # the columns that are neither a channel nor the clock
    warnings: list[str]


def records_of(recording: Recording, options: Options) -> Records:
    if (width := len(recording.columns)) > limits.MAX_FEATURES:
        raise InputError(f"has too many channels: {width:,}. A sample should be a row.")
    roles, warnings = assign_roles(recording.columns, options), recording.warnings
    timing = _timing(recording, roles)
    if roles.time and not (timing.rate or options.rate or options.recipe):
        warnings.append(
            f"{quoted(roles.time.name)} gives no rate, for its unit is unknown or its times are "
            "too coarse. Pass --rate, or add the unit to its name, as in 'time [ms]'."
        )
    if options.rate and timing.rate and not timing.agrees(options.rate):
        raise InputError(
            f"has the rate {timing.rate:g} Hz, not {options.rate:g} Hz. If {timing.rate_from} is "
            "wrong about that, pass --time none."
        )
    names = in_order(roles.channels)
    length = next(iter(roles.channels.values())).length
    recipe = options.recipe or Extraction(
        names, options.window, options.rate or timing.rate, timing.choice
    )
    if len(feature_names(recipe)) > limits.MAX_FEATURES:
        raise InputError(
            f"has too many channels: {len(names):,}. Make each sample a row, or use --channels."
        )
    columns = channels_of(roles, recipe)
    readers = [bridged(column, warnings) for column in columns]

    def read(span: Span) -> np.ndarray:
        return np.array([[reader(span) for reader in readers]])

    window = recipe.window
    stretches = list(pairwise([0, *(timing.gaps if window else ()), length]))
    longest, needed = int(np.diff(stretches).max()), window or SHORTEST_WINDOW
    if longest < needed:
        gaps = " between gaps (--time none ignores them)" * (len(stretches) > 1)
        raise InputError(
            f"has {counted(longest, 'sample')}{gaps}, too few for a window of {needed:,}."
        )
    if timing.gaps:
        places = row_listing(timing.gaps).replace("row", "sample")
        outcome = "No window spans a gap." if window else "With --window, no record spans a gap."
        count = counted(len(timing.gaps), "gap")
        warnings.append(f"{quoted(timing.clock or '')} has {count}, after {places}. {outcome}")
    size = window or length
    if recipe.periodogram and size * len(columns) > MOST_HELD:
        limits.check_memory("it", _BYTES_PER_SAMPLE * size * len(columns))
    starts = [np.arange(start, stop - size + 1, size) for start, stop in stretches]
    limits.check_records("it", sum(map(len, starts)))
    values = np.concatenate([rows for own in starts for rows in _rows(read, own, size, recipe)])
    used = {timing.clock, *(column.name for column in columns)}
    unused = [name for name in roles.reasons if name not in used]
    return Records(recipe, values, np.concatenate(starts), timing, roles.reasons, unused, warnings)


def channels_of(roles: Roles, recipe: Extraction) -> list[Column]:
    """In the recipe's order."""
    own = {feature_key(name): column for name, column in roles.channels.items()}
    wanted = list(map(feature_key, recipe.channels))
    return [own[key] for key in wanted] if {*own} == {*wanted} else list(own.values())


def in_order(channels: Iterable[str]) -> tuple[str, ...]:
    """Sorted, so that the order of a file's columns does not matter."""
    return tuple(sorted(channels, key=lambda name: (len(feature_key(name)), feature_key(name))))


def _rows(read: Reader, starts: np.ndarray, size: int, recipe: Extraction) -> Iterator[np.ndarray]:
    """Of adjoining windows: several at once, or one in blocks."""
    channels = len(recipe.channels)
    step = max(1, _SAMPLES_AT_ONCE // (size * channels))

    def within(span: Span) -> np.ndarray:
        return read((batch[0] + span[0], batch[0] + span[1]))

    for batch in (starts[at : at + step].tolist() for at in range(0, len(starts), step)):
        if size > BLOCK:
            yield extract_by_block(within, size, recipe)
        else:
            samples = within((0, len(batch) * size))
            yield extract(samples.reshape(channels, -1, size).swapaxes(0, 1), recipe)


def _timing(recording: Recording, roles: Roles) -> Timing:
    """The user's clock comes first, then a rate that the file states, then a column of times."""
    stated = next(iter(roles.channels.values())).rate
    found = unclocked = Timing(stated, recording.stated_in) if stated else Timing()
    if clocks := [read_clock(one, False) for one in roles.clocks]:
        best = min(clocks, key=lambda one: (not one.rate, round(one.doubt, 3)))
        found = replace(unclocked, clock=best.clock, gaps=best.gaps) if stated else best
        if stated and best.rate and not best.agrees(stated) and not roles.choice:
            recording.warnings.append(
                f"{found.rate_from} gives {stated:g} Hz, which is used, but {best.rate_from} gives "
                f"{best.rate:g} Hz. To use that, name the column with --time."
            )
    for column in (one for one in roles.clocks if one.name == found.clock and one.error):
        recording.warnings.append(f"the clock {quoted(column.name)} has {column.error}.")
    if not roles.time and roles.choice != NO_CLOCK:
        return found
    chosen = read_clock(roles.time, True) if roles.time else Timing()
    if roles.time and not chosen.rate:
        chosen = replace(unclocked, clock=chosen.clock, gaps=chosen.gaps)
    is_same = chosen.clock == found.clock and chosen.agrees(found.rate)
    return found if is_same else replace(chosen, choice=roles.choice)
