"""The roles of the columns in a historian's long layout, which has a row for each time and tag."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latejoin_core.names import feature_key, listing, quoted
from latejoin_core.parsing.cells import as_text, looks_numeric, spread
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.parsing.stamps import is_date
from latejoin_core.parsing.times import named_for_time
from latejoin_core.tables.chronology import Axis
from latejoin_core.tables.headers import (
    SENSOR_NAME,
    TAG_NAME,
    VALUE_NAME,
    TableRequest,
    find_columns,
)
from latejoin_core.tables.series_columns import (
    MACHINE_NAME,
    SeriesChoices,
    find_times,
    machine_columns,
)

_MEAN_NAME = re.compile(r"avg|average|mean|mittelwert")
_QUALITY_NAME = re.compile(r"(.*[\W_]|opc|data)?(qualit\w+|status( ?code)?|valid\w*|(is ?)?good)|q")
_ROWS = 50_000  # enough to show each of thousands of tags that take turns


@dataclass(frozen=True, eq=False)
class LongColumns:
    """Columns are known by their position in the sheet."""

    tag: int
    value: int
    quality: int | None
    times: pd.Series
    others: list[int]


def long_columns(sheet: Sheet, request: TableRequest, choices: SeriesChoices) -> LongColumns | None:
    """None if the sheet has a row for each record."""
    if not request.may_be_long(sheet.headers):
        return None
    keys = list(map(feature_key, sheet.headers))
    sample = {at: spread(sheet.column(at), _ROWS) for at in request.open_columns(sheet.headers)}
    measured = [at for at in sample if _is_measured(sample[at], keys[at])]
    tag = _tag_column(sample, keys, measured, request)
    values = [at for at in sample if VALUE_NAME.fullmatch(keys[at]) and at != tag]
    values = values or [at for at in measured if _MEAN_NAME.fullmatch(keys[at])]
    values = values or [at for at in measured if at != tag]
    if tag is None or not values or (len(values) > 1 and not VALUE_NAME.fullmatch(keys[values[0]])):
        _refuse_several_values(sheet, request, tag, values)
        return None
    value = max(values, key=lambda at: (~read_numbers(sample[at]).empty).sum())
    rest = [at for at, key in enumerate(keys) if key and at not in (tag, value)]
    columns = {keys[at]: sheet.column(at) for at in rest}
    times = find_times(
        columns, sheet.rows, choices, lambda: pd.factorize(sheet.column(tag))[0], sheet.warnings
    )
    is_sure = request.features or TAG_NAME.fullmatch(keys[tag])
    if not is_sure and (times is None or not _take_turns(sheet.column(tag), times)):
        return None
    if times is None:
        problem = (
            f"has a row for each tag in {quoted(sheet.headers[tag])}, but no column of times to "
            "join them by. Name it with --time, or export one column for each tag."
        )
        if request.features:
            raise request.refusal(problem)
        sheet.warnings.append(f"it {problem}")
        return None
    timing = set(map(feature_key, (str(times.name), *str(times.name).split(","))))
    rest = [at for at in rest if keys[at] not in timing]
    quality = next((at for at in rest if at in sample and _QUALITY_NAME.fullmatch(keys[at])), None)
    return LongColumns(tag, value, quality, times, [at for at in rest if at != quality])


def _is_measured(cells: pd.Series, key: str) -> bool:
    if cells.dtype.kind == "M" or named_for_time(key) or _QUALITY_NAME.fullmatch(key):
        return False
    reading = read_numbers(cells)
    return reading.is_numeric and bool(
        (np.nan_to_num(reading.likeliest(), posinf=0, neginf=0) % 1).any()
    )


def _tag_column(
    sample: dict[int, pd.Series], keys: list[str], measured: list[int], request: TableRequest
) -> int | None:
    """The one that holds the wanted features or, if any will do, the one that is named so."""
    distinct = {at: cells.drop_duplicates() for at, cells in sample.items() if at not in measured}
    kinds = {at: as_text(one).to_pylist() for at, one in distinct.items() if len(one) < _ROWS / 2}
    if request.features:
        wanted = set(map(feature_key, request.features))
        held = {
            at: len(wanted.intersection(map(feature_key, names)))
            or len(machines_and_features(names, request.features))
            for at, names in kinds.items()
        }
        if any(held.values()):
            return max(held, key=held.__getitem__)
        for at in (at for at in kinds if TAG_NAME.fullmatch(keys[at])):
            find_columns(request.name, kinds[at], request.features, "feature")
        return None
    recurring = [at for at, names in kinds.items() if 1 < len(names) <= len(sample[at]) / 2]
    if named := [at for at in recurring if TAG_NAME.fullmatch(keys[at])]:
        return min(named, key=lambda at: read_numbers(sample[at]).is_numeric)
    if len(measured) > 1:
        return None
    if named := [at for at in recurring if SENSOR_NAME.fullmatch(keys[at])]:
        return named[0]
    if not any(map(VALUE_NAME.fullmatch, keys)):
        return None
    others = (MACHINE_NAME, _QUALITY_NAME)
    worded = [at for at in recurring if not (is_date(kinds[at][0]) or looks_numeric(kinds[at][0]))]
    worded = [at for at in worded if not any(name.fullmatch(keys[at]) for name in others)]
    return max(worded, key=lambda at: len(kinds[at]), default=None)


def _take_turns(tags: pd.Series, times: pd.Series) -> bool:
    """As tags do, and as the operators or the products in a table of one feature do not."""
    numbers = Axis.of(times).numbers(times)
    early = np.flatnonzero(numbers <= np.nanquantile(numbers, min(1, _ROWS / len(numbers))))
    return bool(machine_columns({"": tags.iloc[early]}, numbers[early]))


def _refuse_several_values(
    sheet: Sheet, request: TableRequest, tag: int | None, values: list[int]
) -> None:
    if tag is not None and request.features:
        raise request.refusal(
            f"has a row for each tag in {quoted(sheet.headers[tag])}, but its values could be "
            f"under {listing(sheet.headers[at] for at in values)}. Call their column 'value'."
        )


def machines_and_features(tags: list[str], features: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each tag in two parts, if most features end some tags that begin alike. Else nothing."""
    keys = list(map(feature_key, features))
    if not set(keys).isdisjoint(map(feature_key, tags)):
        return []
    ending = re.compile(rf"(.+?)[./\\_:| -]+({'|'.join(map(re.escape, keys))})", re.IGNORECASE)
    parts = [
        (found[1], found[2]) if (found := ending.fullmatch(tag)) else ("", tag) for tag in tags
    ]
    counts = pd.Series([prefix for prefix, _ in parts if prefix]).value_counts()
    machines = set(counts.index[2 * counts > len(features)])
    return (
        [one if one[0] in machines else ("", tag) for one, tag in zip(parts, tags, strict=True)]
        if machines
        else []
    )
