"""The records that `onboard` is given: few enough to be quick, and the same ones every time."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from latejoin._plant import records
from latejoin._plant.answers import Told
from latejoin._plant.records import BLOCK, Series, StoredRecords
from latejoin._plant.store import Database
from latejoin_core.names import label_key

OF_A_CONDITION = 400  # labelled records
UNLABELLED = 600  # records
OF_A_HISTORY = 4 * BLOCK  # of one machine's records, or recordings
LEAST_OF_A_STRETCH = 32  # of those, however short it is beside the others

Stretch = tuple[range, str]  # positions, and their condition
Stretches = Mapping[Series, list[Stretch]]
_Part = tuple[range, Told]  # positions for which that answer holds


@dataclass(frozen=True, eq=False)
class RecordSample:
    """By machine, and then by time."""

    records: StoredRecords
    machines: np.ndarray  # each one's name
    positions: np.ndarray  # among its machine's records
    labels: np.ndarray  # "" where there is none

    def __len__(self) -> int:
        return len(self.labels)


def labelled_stretches(db: Database, told: Sequence[Told], healthy: str) -> Stretches:
    """Of every machine, in order. Where two answers overlap, the later one holds.

    But a log calls whole months healthy, and means all but the faults in them. Such a row
    replaces a fault only if it lies within it.
    """
    by_machine = defaultdict(list)
    for place, each in enumerate(told):
        if each.condition:
            by_machine[None if each.machine is None else label_key(each.machine)].append(place)
    found = {}
    for series in records.all_series(db):
        parts: list[_Part] = []
        for each in (told[place] for place in sorted(by_machine[None] + by_machine[series.key])):
            if span := positions_of(db, series, each):
                parts = _with_answer(parts, span, each, label_key(healthy))
        stretches = [(span, each.condition) for span, each in parts if each.tie is None]
        found[series] = sorted(stretches, key=lambda stretch: stretch[0].start)
    return found


def _with_answer(parts: list[_Part], span: range, told: Told, healthy: str) -> list[_Part]:
    own = [span]
    if told.logged and label_key(told.condition) == healthy:
        for other, earlier in parts:
            is_within = other.start <= span.start and span.stop <= other.stop
            if not is_within and label_key(earlier.condition) != healthy:
                own = [rest for piece in own for rest in _outside(piece, other)]
    for piece in own:
        parts = [(rest, earlier) for other, earlier in parts for rest in _outside(other, piece)]
    return [*parts, *((piece, told) for piece in own)]


def positions_of(db: Database, series: Series, told: Told) -> range:
    span = records.between(db, series, told.start, told.end)
    return span if told.tie is None else span[told.tie : told.tie + 1]


def _outside(span: range, other: range) -> list[range]:
    if span.stop <= other.start or span.start >= other.stop:
        return [span]
    parts = (range(span.start, other.start), range(other.stop, span.stop))
    return [part for part in parts if part]


def of_stretches(db: Database, stretches: Stretches) -> RecordSample:
    """Each condition's records evenly, with a few at least from every stretch."""
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for span, condition in (each for own in stretches.values() for each in own):
        sizes[condition] += len(span)
        counts[condition] += 1
    chosen: dict[Series, dict[int, str]] = {series: {} for series in stretches}
    for series, own in stretches.items():
        for span, name in own:
            wanted = OF_A_CONDITION * max(len(span) / sizes[name], 0.5 / counts[name])
            chosen[series] |= dict.fromkeys(_in_runs(span, wanted, 1).tolist(), name)
    return gathered(db, chosen)


def of_history(db: Database, series: Series, spans: Sequence[range]) -> StoredRecords:
    """A machine's history is learned from records in a row, so these come in long runs."""
    windows = 1
    if records.has_files(db, series):
        windows = len(records.between(db, series, series.first, series.first))
    share = windows * OF_A_HISTORY / sum(map(len, spans))
    least = windows * LEAST_OF_A_STRETCH
    runs = [_in_runs(span, max(share * len(span), least), windows * BLOCK) for span in spans]
    return records.read_at(db, series, np.concatenate(runs))


def _in_runs(span: range, wanted: float, longest: int) -> np.ndarray:
    """About so many of its positions, in runs that are evenly spread over it."""
    if wanted >= len(span):
        return np.arange(span.start, span.stop)
    runs = int(np.ceil(wanted / longest))
    length = max(int(wanted / runs), 1)
    middles = (np.arange(runs) + 0.5) * len(span) / runs
    starts = span.start + (middles - length / 2).astype(int)
    return np.unique(starts[:, None] + np.arange(length))


def to_ask_about(
    db: Database, stretches: Stretches, told: Sequence[Told], horizon: Mapping[str, float]
) -> RecordSample:
    """The answered records, with unlabelled ones up to each machine's time in `horizon`."""
    free = {
        series: _unlabelled(own, records.position(db, series, horizon[series.key], after=True))
        for series, own in stretches.items()
        if series.key in horizon
    }
    weights = {series: np.sqrt(sum(map(len, spans))) for series, spans in free.items()}
    total = sum(weights.values())
    chosen: dict[Series, dict[int, str]] = {series: {} for series in stretches}
    for series in (series for series in free if weights[series]):
        wanted = int(np.ceil(UNLABELLED * weights[series] / total))
        chosen[series] = dict.fromkeys(_mostly_recent(free[series], wanted).tolist(), "")
    answered = defaultdict(list)
    for each in told:
        if each.tie is not None and each.condition:
            answered[each.machine].append(each)
    for series, own in stretches.items():
        for each in answered[series.name]:
            for position in positions_of(db, series, each):
                if not any(position in span for span, _ in own):
                    chosen[series][position] = each.condition
    return gathered(db, chosen)


def _unlabelled(stretches: Sequence[Stretch], end: int) -> list[range]:
    starts = [0, *(span.stop for span, _ in stretches)]
    stops = [*(span.start for span, _ in stretches), end]
    return [range(start, min(stop, end)) for start, stop in zip(starts, stops, strict=True)]


def _mostly_recent(spans: Sequence[range], wanted: int) -> np.ndarray:
    """Half of them are of the newest quarter.

    Each is rounded to a power of two, so that a few more records leave most choices as they were.
    """
    ends = np.cumsum(list(map(len, spans)))
    ranks = np.arange(ends[-1])
    if len(ranks) > wanted:
        ages = (len(ranks) * (np.arange(wanted) / wanted) ** 2).astype(int)
        strides = 2 ** np.log2(np.maximum(np.diff(ages, prepend=0), 1)).astype(int)
        ranks = np.unique((len(ranks) - 1 - ages) // strides * strides)
    within = np.searchsorted(ends, ranks, "right")
    return np.array([span.stop for span in spans])[within] - (ends[within] - ranks)


def gathered(db: Database, chosen: Mapping[Series, Mapping[int, str]]) -> RecordSample:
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
