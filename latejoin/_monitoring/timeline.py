"""Each machine's records in the order in which they happened."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import counted, feature_key, label_key, listing, quoted, row_listing
from latejoin_core.parsing.cells import as_text, cell_text, text_series
from latejoin_core.parsing.times import is_date, read_times, when
from latejoin_core.tables import Table

GAP = 10  # median steps: records that come at random pause this long once in a thousand
_USUAL_NAMES = ("time", "timestamp", "datetime", "date")
_AUTUMN = (9, 10, 11, 3, 4)  # in either hemisphere
_TIME_IN_NAME = r".*((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d).*"


@dataclass(frozen=True)
class Timeline:
    """Sorted by machine, then by time."""

    records: np.ndarray  # positions in the table
    machines: np.ndarray  # each one's number
    times: pd.Series  # dates or numbers; failing those, the rows' numbers or the files' names
    warnings: list[str]

    @classmethod
    def of(
        cls,
        table: Table,
        records: np.ndarray,
        machines: np.ndarray,
        time: str | None,
        dates: str | None,
    ) -> "Timeline":
        columns, rows, notes = _columns(table), table.rows[records], list[str]()
        order = np.argsort(machines, stable=True)
        if time := time or next((name for name in _USUAL_NAMES if name in columns), None):
            times = read_times(_column(columns, time, "--time").iloc[records], rows, dates, notes)
            if times.hasnans:
                notes.append(f"left out for having no time: {row_listing(rows[times.isna()])}.")
            order = order[times.notna().to_numpy()[order]]
            each = np.split(order, np.flatnonzero(np.diff(machines[order])) + 1)
            order = np.concatenate([_in_order(own, times, notes) for own in each])
            notes += _irregularities(times.iloc[order], machines[order])
        else:
            places = (columns[key].iloc[records] for key in ("file", "window") if key in columns)
            times = next((one for one in places if one.is_unique), columns["row"].iloc[records])
            notes += [
                f"the rows are taken in their order. If {quoted(name)} holds their times, "
                "name it with --time."
                for name, column in table.identifiers.items()
                if name != "file" and is_date(column.iloc[0])
            ][:1]
        times = times.iloc[order].reset_index(drop=True)
        return cls(records[order], machines[order], times, list(dict.fromkeys(notes)))


def _columns(table: Table) -> dict[str, pd.Series]:
    """What --time and --by can name."""
    carried = table.identifiers
    columns = {"row": pd.Series(table.rows, name="row")}
    if "file" in carried:
        columns["folder"] = carried["file"].astype(str).str.replace(r"/?[^/]*$", "", regex=True)
    for level in map(carried.index.get_level_values, range(carried.index.nlevels)):
        if level.name or isinstance(level, pd.DatetimeIndex):
            columns[feature_key(str(level.name or "time"))] = level.to_series()
    return columns | {feature_key(name): column for name, column in carried.items()}


def _column(columns: dict[str, pd.Series], name: str, flag: str) -> pd.Series:
    """Several, as in "date,time", are joined. A file's name may hold its time."""
    key = feature_key(name)
    keys = [key] if key in columns else list(map(feature_key, key.split(",")))
    if not columns.keys() >= set(keys):
        raise InputError(
            f"There is no column {quoted(name)} beside the bundle's features. "
            f"Give {flag} one of {listing(reversed(columns), 12)}."
        )
    column = columns[keys[0]]
    for other in keys[1:]:
        day = text_series(as_text(column)).str.removesuffix(" 00:00:00")
        column = day + " " + text_series(as_text(columns[other]))
    if (flag, key) == ("--time", "file"):
        column = column.str.replace(_TIME_IN_NAME, r"\1-\2-\3 \4:\5:\6", regex=True)
    return column.rename(name)


def machines_of(table: Table, by: str | None) -> tuple[np.ndarray, list[str]]:
    """Each record's number, and the names. They match as labels do, so "Pump 3 " is "pump 3"."""
    if not by:
        return np.zeros(len(table), int), [""]
    codes, written = pd.factorize(_column(_columns(table), by, "--by"), use_na_sentinel=False)
    names = pd.Series([cell_text(one).strip() or "(no name)" for one in written])
    same, _ = pd.factorize(names.map(label_key))
    return same[codes], names.groupby(same).first().tolist()


def _in_order(own: np.ndarray, times: pd.Series, notes: list[str]) -> np.ndarray:
    """One machine's records, sorted unless its clock goes back only as clocks do in autumn."""
    values = _plain(times.iloc[own])
    back = np.flatnonzero(values[1:] < values[:-1])
    if not len(back):
        return own
    if isinstance(times.dtype, np.dtypes.DateTime64DType):
        after = pd.DatetimeIndex(values[back + 1])
        in_autumn_night = after.month.isin(_AUTUMN) & ((after.hour + 1) % 24 <= 4)
        by_an_hour = values[back] - after <= pd.Timedelta(hours=1)
        if (in_autumn_night & by_an_hour).all() and after.year.is_unique:
            notes.append(
                f"the clock goes back on {when(after[0].normalize())}, as it does when summer "
                "time ends, so the rows keep their order."
            )
            return own
    notes.append("the rows are not in order of time, so they were sorted.")
    return own[np.argsort(values, stable=True)]


def _plain(times: pd.Series) -> np.ndarray:
    is_zoned = isinstance(times.dtype, pd.DatetimeTZDtype)
    return (times.dt.tz_convert(None) if is_zoned else times).to_numpy()


def _irregularities(times: pd.Series, machines: np.ndarray) -> list[str]:
    steps = pd.Series(np.diff(_plain(times)).astype(float)).where(np.diff(machines) == 0)
    gaps = steps[steps > GAP * steps.where(steps > 0).groupby(machines[1:]).transform("median")]
    notes = []
    if len(gaps):
        at = gaps.idxmax()
        notes.append(
            f"{counted(len(gaps), 'gap')} in the records, the longest from {when(times.iloc[at])} "
            f"to {when(times.iloc[at + 1])}. An alarm that is open before a gap stays open in it."
        )
    if len(repeated := np.flatnonzero(steps == 0)):
        notes.append(
            f"{counted(len(repeated), 'record')} with the same time as another, first at "
            f"{when(times.iloc[repeated[0]])}. They count in the order of their rows."
            + " If they are of several machines, name that column with --by."
            * (not machines.any())
        )
    return notes
