"""From verdicts to alarms: faults that last, sensors that freeze and machines that fall silent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latejoin._monitoring.episodes import Rule, episodes
from latejoin._monitoring.explanation import explanation, sampled
from latejoin._monitoring.severity import is_rising, peak
from latejoin._monitoring.states import (
    EMPTY,
    FROZEN,
    HEALTHY,
    SILENT,
    STOPPED,
    UNDECIDED,
    UNFAMILIAR,
    Criteria,
)
from latejoin_core.names import listing
from latejoin_core.parsing.times import GAP
from latejoin_core.tables import Timeline

COLUMNS = {
    "start": None,
    "end": None,
    "condition": "str",
    "confirmed": "bool",
    "records": "int64",
    "machine": "str",
    "open": "bool",
    "raised": None,
    "share": "float64",
    "features": "str",
    "severity": "float64",
    "rising": "bool",
}
_TIMES = ("start", "end", "raised")


@dataclass(frozen=True)
class Raised:
    """`start`, `raised` and `end` are positions among the verdicts."""

    condition: str
    start: int
    raised: int
    end: int
    open: bool
    features: str
    share: float = 1.0
    confirmed: bool = False
    severity: float = np.nan
    rising: bool = False


def alarms_in(
    criteria: Criteria,
    verdicts: pd.DataFrame,
    machines: np.ndarray,
    names: list[str],
    values_at: Callable[[np.ndarray], np.ndarray],
    rule: Rule,
) -> list[Raised]:
    """`verdicts` are those of `judged`, and `machines` number their machines among `names`."""
    states = verdicts.state.to_numpy()
    reporting = np.flatnonzero(states != STOPPED)
    blanks = np.where(states[reporting] == EMPTY, 0, HEALTHY)
    return [
        *_faults(criteria, verdicts, machines, names, values_at, rule),
        *_frozen(criteria, verdicts, machines),
        *(
            Raised(SILENT, one.start, one.raised, one.end, one.open, "most cells are empty")
            for one in _episodes_among(reporting, blanks, machines, rule)
        ),
    ]


def as_table(alarms: list[Raised], line: Timeline) -> pd.DataFrame:
    alarms = sorted(alarms, key=lambda alarm: (alarm.start, alarm.raised))
    table = pd.DataFrame(map(vars, alarms), columns=list(COLUMNS))
    starts, ends = table.start.to_numpy(int), table.end.to_numpy(int)
    table["records"] = ends - starts + 1
    table["machine"] = np.array(line.names, dtype=object)[line.machines[starts]]
    for name in _TIMES:
        table[name] = line.times.array[table[name].to_numpy(int)]
    return table.astype({name: kind for name, kind in COLUMNS.items() if kind})


def silences(line: Timeline) -> Iterator[Raised]:
    """Of the machines that have stopped reporting while others go on."""
    if line.elapsed is None or not line.has_dates or len(line.names) < 2:
        return
    stretches = [own for _, own in line.each_machine()]
    clock = (line.times - line.times.iloc[0]).dt.total_seconds().to_numpy()
    # After a clock was reset, the time since the first record says more than the last one's does.
    lasts = np.array(
        [max(clock[own][-1], clock[own][0] + np.ptp(line.elapsed[own])) for own in stretches]
    )
    allowed = np.array([longest_pause(np.diff(line.elapsed[own])) for own in stretches])
    if np.isfinite(allowed).any():
        allowed[np.isinf(allowed)] = allowed[np.isfinite(allowed)].max()
    for own, pause, most in zip(stretches, lasts.max() - lasts, allowed, strict=True):
        if pause > most:
            last = own.stop - 1
            reason = f"no record for {duration(pause)}, while other machines went on"
            yield Raised(SILENT, last, last, last, True, reason)


def longest_pause(steps: np.ndarray) -> float:
    """Beyond which a machine is silent. A pause that recurs, such as the night's, is usual."""
    steps = np.sort(steps[steps > 0])
    if not len(steps):
        return np.inf
    return float(max(GAP * np.median(steps), 1.5 * steps[-3:][0]))


def duration(seconds: float) -> str:
    units = (("days", 86_400, 4), ("hours", 3_600, 2), ("minutes", 60, 2), ("seconds", 1, 0))
    name, size = next((name, size) for name, size, least in units if seconds >= least * size)
    return f"{seconds / size:,.0f} {name}"


def _episodes_among(
    rows: np.ndarray,
    states: np.ndarray,
    machines: np.ndarray,
    rule: Rule,
    unfamiliar: int = HEALTHY,
) -> Iterator:
    """The other records count neither for an alarm nor against it."""
    found = episodes(states, machines[rows], rule, unfamiliar)
    return found.assign(**{name: rows[found[name]] for name in _TIMES}).itertuples()


def _faults(
    criteria: Criteria,
    verdicts: pd.DataFrame,
    machines: np.ndarray,
    names: list[str],
    values_at: Callable[[np.ndarray], np.ndarray],
    rule: Rule,
) -> Iterator[Raised]:
    states = _decided(verdicts.state.to_numpy(), machines, criteria.unfamiliar)
    confirmed, severities = verdicts.confirmed.to_numpy(), verdicts.severity.to_numpy()
    counted = np.flatnonzero(states >= HEALTHY)
    for one in _episodes_among(counted, states[counted], machines, rule, criteria.unfamiliar):
        span = states[one.start : one.end + 1]
        showing = one.start + np.flatnonzero(span == one.state)
        telling = showing[-2 * rule.memory :] if one.open else showing  # how it is now
        band = criteria.band_of(names[machines[one.start]])
        yield Raised(
            (*criteria.model.classes, UNFAMILIAR)[one.state],
            one.start,
            one.raised,
            one.end,
            one.open,
            explanation(criteria.model.features, band, values_at(sampled(telling))),
            share=len(showing) / np.count_nonzero(span >= HEALTHY),
            confirmed=bool(confirmed[showing].mean() > 0.5),
            severity=peak(severities[showing], rule.k),
            rising=one.open and is_rising(severities[one.start : one.end + 1]),
        )


def _decided(states: np.ndarray, machines: np.ndarray, unfamiliar: int) -> np.ndarray:
    """An undecided record is no evidence of a fault, nor that one which was just seen is over."""
    if not (is_undecided := states == UNDECIDED).any():
        return states
    latest = pd.Series(states).where(states >= HEALTHY).groupby(machines).ffill()
    follows_fault = latest.between(0, unfamiliar - 1).to_numpy()
    return np.where(is_undecided & ~follows_fault, HEALTHY, states)


def _frozen(criteria: Criteria, verdicts: pd.DataFrame, machines: np.ndarray) -> Iterator[Raised]:
    if not (verdicts.frozen >= 0).any():
        return
    read = np.flatnonzero(~np.isin(verdicts.state, (EMPTY, STOPPED)))
    sensors, lengths = verdicts.frozen.to_numpy()[read], verdicts.frozen_for.to_numpy()[read]
    owners, features = machines[read], criteria.model.features
    frozen = np.flatnonzero(sensors >= 0)
    is_break = (np.diff(frozen) > 1) | (np.diff(owners[frozen]) != 0)
    for rows in np.split(frozen, np.flatnonzero(is_break) + 1):
        raised, end = rows[0], rows[-1]
        first = np.searchsorted(owners, owners[raised])
        last = np.searchsorted(owners, owners[raised], "right") - 1
        reason = "every sensor repeats its reading"
        if sensors[rows].max() < len(features):
            which = [features[at] for at in pd.unique(sensors[rows])]
            reason = f"the reading of {listing(which)} repeats, as it never did"
        start = max(raised - lengths[raised] + 1, first)
        if start > first or end == last:  # a first run that ended may be a slow sensor's
            yield Raised(FROZEN, read[start], read[raised], read[end], end == last, reason)
