"""The records that `onboard` is given: few enough to be quick, and the same ones every time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from latejoin._plant import records
from latejoin._plant.answers import Told
from latejoin._plant.records import BLOCK, Series, StoredRecords
from latejoin._plant.store import Database
from latejoin_core.names import label_key

HEALTHY_READINGS = 500_000  # of all machines together
LEAST_HEALTHY = 2 * BLOCK  # records of each machine, however many there are
OF_A_FAULT = 1_000  # records
UNLABELLED = 1_000  # records, and as many again of the newest

Stretch = tuple[range, str]  # positions, and their condition


@dataclass(frozen=True, eq=False)
class RecordSample:
    """By machine, and then by time."""

    records: StoredRecords
    machines: np.ndarray  # each one's name
    positions: np.ndarray  # among its machine's records
    labels: np.ndarray  # "" where there is none

    def __len__(self) -> int:
        return len(self.labels)


def labelled_stretches(db: Database, told: Sequence[Told]) -> dict[Series, list[Stretch]]:
    """Where two answers overlap, the later one holds."""
    by_machine = defaultdict(list)
    for each in told:
        if each.condition:
            by_machine[None if each.machine is None else label_key(each.machine)].append(each)
    found = {}
    for series in records.all_series(db):
        stretches: list[Stretch] = []
        for each in sorted(by_machine[None] + by_machine[series.key], key=lambda one: one.id):
            if span := positions_of(db, series, each):
                stretches = [part for one in stretches for part in _outside(one, span)]
                stretches += [(span, each.condition)] if each.tie is None else []
        found[series] = sorted(stretches, key=lambda stretch: stretch[0].start)
    return found


def positions_of(db: Database, series: Series, told: Told) -> range:
    span = records.between(db, series, told.start, told.end)
    return span if told.tie is None else span[told.tie : told.tie + 1]


def _outside(stretch: Stretch, other: range) -> list[Stretch]:
    span, condition = stretch
    before = range(span.start, min(span.stop, other.start))
    after = range(max(span.start, other.stop), span.stop)
    return [(part, condition) for part in (before, after) if part]


def of_stretches(
    db: Database, stretches: Mapping[Series, list[Stretch]], healthy: str, width: int
) -> RecordSample:
    """A machine's history is learned from records in a row, so healthy ones come in long runs."""
    sizes: dict[str, int] = defaultdict(int)
    for span, condition in (each for own in stretches.values() for each in own):
        sizes[condition] += len(span)
    with_history = sum(any(name == healthy for _, name in own) for own in stretches.values())
    most_healthy = max(HEALTHY_READINGS // width // max(with_history, 1), LEAST_HEALTHY)
    chosen = {}
    for series, own in stretches.items():
        healthy_size = sum(len(span) for span, name in own if name == healthy)
        labels: dict[int, str] = {}
        for span, name in own:
            if name == healthy:
                positions = _in_runs(span, most_healthy / healthy_size, BLOCK)
            else:
                positions = _in_runs(span, OF_A_FAULT / sizes[name], 1)
            labels |= dict.fromkeys(positions.tolist(), name)
        chosen[series] = labels
    return _gathered(db, chosen)


def _in_runs(span: range, share: float, length: int) -> np.ndarray:
    """About this share of the span, in runs of up to `length` that are evenly spread over it."""
    if share >= 1:
        return np.arange(span.start, span.stop)
    wanted = int(np.ceil(share * len(span)))
    runs = int(np.ceil(wanted / length))
    length = wanted // runs
    middles = (np.arange(runs) + 0.5) * len(span) / runs
    starts = span.start + (middles - length / 2).astype(int)
    return np.unique(starts[:, None] + np.arange(length))


def to_ask_about(
    db: Database,
    stretches: Mapping[Series, list[Stretch]],
    told: Sequence[Told],
    horizon: Mapping[str, float],
) -> RecordSample:
    """The answered records, with unlabelled ones up to each machine's time in `horizon`."""
    ends = {
        series: records.position(db, series, horizon[series.key], after=True)
        for series in stretches
        if series.key in horizon
    }
    free = {series: _unlabelled(stretches[series], end) for series, end in ends.items()}
    total = sum(len(span) for spans in free.values() for span in spans)
    # A power of two, so that a few more records leave the earlier choices as they are.
    stride = 2 ** int(np.ceil(np.log2(max(total / UNLABELLED, 1))))
    newest = max(UNLABELLED // max(len(ends), 1), 1)
    chosen: dict[Series, dict[int, str]] = {series: {} for series in stretches}
    for series, spans in free.items():
        for span in spans:
            spread = span[-span.start % stride :: stride]
            recent = range(max(span.start, ends[series] - newest), span.stop)
            chosen[series] |= dict.fromkeys([*spread, *recent], "")
    answered = [each for each in told if each.tie is not None and each.condition]
    for series, own in stretches.items():
        for each in (each for each in answered if each.machine == series.name):
            for position in positions_of(db, series, each):
                if not any(position in span for span, _ in own):
                    chosen[series][position] = each.condition
    return _gathered(db, chosen)


def _unlabelled(stretches: Sequence[Stretch], end: int) -> list[range]:
    starts = [0, *(span.stop for span, _ in stretches)]
    stops = [*(span.start for span, _ in stretches), end]
    return [range(start, min(stop, end)) for start, stop in zip(starts, stops, strict=True)]


def _gathered(db: Database, chosen: Mapping[Series, Mapping[int, str]]) -> RecordSample:
    parts = []
    machines: list[str] = []
    positions: list[int] = []
    labels: list[str] = []
    for series in sorted(chosen, key=lambda series: series.key):
        if own := sorted(chosen[series]):
            parts.append(records.read_at(db, series, np.array(own)))
            machines += [series.name] * len(own)
            positions += own
            labels += [chosen[series][position] for position in own]
    return RecordSample(
        StoredRecords.joined(parts),
        np.array(machines, object),
        np.array(positions, int),
        np.array(labels, object),
    )
