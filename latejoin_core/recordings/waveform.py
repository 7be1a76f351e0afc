"""A recording's chosen channels, at the wanted rate and without their gaps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import counted, feature_key, quoted, row_listing
from latejoin_core.recordings.channels import Roles, assign_roles
from latejoin_core.recordings.clocks import Timing, read_clock
from latejoin_core.recordings.columns import Recording, Span
from latejoin_core.recordings.machine import SHORTEST_WINDOW, samples_in
from latejoin_core.recordings.options import NO_CLOCK, Options
from latejoin_core.recordings.recipe import Extraction, in_order
from latejoin_core.recordings.resampling import Samples, ratio_of, resampled, serves
from latejoin_core.recordings.samples import bridged


@dataclass(frozen=True, eq=False)
class Stretch:
    """Records that adjoin, with no gap in the clock between them."""

    read: Samples  # from the stretch's start, at the recipe's rate
    size: int  # samples in a record, at that rate
    spans: np.ndarray  # (records, 2) where each lies among the file's own samples


@dataclass(frozen=True, eq=False)
class Waveform:
    recipe: Extraction
    stretches: list[Stretch]
    length: int  # of the file's own samples
    own_rate: float | None  # before any resampling
    timing: Timing
    reasons: dict[str, str]  # for every column: why it is no sensor, or ""
    unused: list[str]  # the columns that are neither a channel nor the clock


def waveform_of(recording: Recording, options: Options) -> Waveform:
    """What is doubtful is added to the recording's warnings."""
    if (width := len(recording.columns)) > limits.MAX_FEATURES:
        raise InputError(f"has too many channels: {width:,}. A sample should be a row.")
    roles = assign_roles(recording.columns, options)
    timing = _timing(recording, roles)
    own_rate, rate = _rates(timing, options)
    if roles.time and not (own_rate or options.recipe):
        recording.warnings.append(
            f"{quoted(roles.time.name)} gives no rate, for its unit is unknown or its times are "
            "too coarse. Pass --rate, or add the unit to its name, as in 'time [ms]'."
        )
    recipe = options.recipe or Extraction(
        in_order(roles.channels), samples_in(options.window, rate), rate, timing.choice
    )
    by_key = {feature_key(name): column for name, column in roles.channels.items()}
    wanted = list(map(feature_key, recipe.channels))
    columns = [by_key[key] for key in (wanted if {*by_key} == {*wanted} else by_key)]
    readers = [bridged(column, recording.warnings) for column in columns]
    length = columns[0].length
    ratio = ratio_of(rate, own_rate) if rate and own_rate else Fraction(1)

    def stretch(start: int, stop: int) -> Stretch:
        def read(span: Span) -> np.ndarray:
            return np.array([reader((start + span[0], start + span[1])) for reader in readers])

        count = int((stop - start) * ratio)
        size = recipe.window or count
        borders = start + np.arange(count // size + 1) * size * ratio.denominator // ratio.numerator
        return Stretch(resampled(read, stop - start, ratio), size, np.c_[borders[:-1], borders[1:]])

    parts = list(pairwise([0, *(timing.gaps if recipe.window else ()), length]))
    _check_length(parts, ratio, recipe)
    if timing.gaps:
        recording.warnings.append(_about_gaps(timing, recipe))
    used = {timing.clock, *(column.name for column in columns)}
    unused = [name for name in roles.reasons if name not in used]
    stretches = [stretch(*part) for part in parts]
    return Waveform(recipe, stretches, length, own_rate, timing, roles.reasons, unused)


def _rates(timing: Timing, options: Options) -> tuple[float | None, float | None]:
    """The recording's own rate and the wanted one. Two that count as one are equal."""
    if options.rate and timing.rate and not timing.agrees(options.rate):
        raise InputError(
            f"has the rate {timing.rate:g} Hz, not {options.rate:g} Hz. If {timing.rate_from} is "
            "wrong about that, pass --time none. To change the rate, pass --resample."
        )
    own = options.rate or timing.rate or options.usual_rate
    wanted = options.recipe.rate if options.recipe else options.resample
    if not wanted:
        return own, own
    if not own and not options.recipe:
        raise InputError("states no rate to be resampled from. Give it with --rate.")
    if not own or replace(timing, rate=own).agrees(wanted):
        return wanted, wanted
    if not (serves(own, wanted) or options.resample):
        raise InputError(
            f"has the rate {own:g} Hz, not {wanted:g} Hz, and so lacks the highest frequencies "
            f"that the bundle knows. Record faster, or federate again with --resample {own:g}."
        )
    return own, wanted


def _check_length(parts: Iterable[Span], ratio: Fraction, recipe: Extraction) -> None:
    lengths = [int((stop - start) * ratio) for start, stop in parts]
    needed = recipe.window or SHORTEST_WINDOW
    if max(lengths) < needed:
        rate = f" at {recipe.rate:g} Hz" if ratio != 1 else ""
        gaps = " between gaps (--time none ignores them)" if len(lengths) > 1 else ""
        raise InputError(
            f"has {counted(max(lengths), 'sample')}{rate}{gaps}, too few for a window "
            f"of {needed:,}."
        )
    limits.check_records("it", sum(length // (recipe.window or length) for length in lengths))


def _about_gaps(timing: Timing, recipe: Extraction) -> str:
    places = row_listing(timing.gaps).replace("row", "sample")
    outcome = "No window spans a gap." if recipe.window else "With --window, no record spans a gap."
    count = counted(len(timing.gaps), "gap")
    return f"{quoted(timing.clock or '')} has {count}, after {places}. {outcome}"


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
