"""`latejoin.monitor`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from latejoin._monitoring.episodes import HEALTHY, Rule, episodes
from latejoin._monitoring.explanation import SAMPLED, explanations
from latejoin_core.files import PathLike
from latejoin_core.names import counted, healthy_class, label_key, quoted
from latejoin_core.parsing.times import when
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle, as_bundle, predictions
from latejoin_core.tables import Table, TableSource, Timeline, read_table
from latejoin_core.tables.choices import choosing

UNFAMILIAR = "unfamiliar"
_WORDS_FOR_HEALTHY = ("healthy", "normal", "good", "ok")
_MANY = 20  # brief alarms of one machine: more than anybody would look into


@dataclass(frozen=True, eq=False)
class Monitoring:
    """What `monitor` found. docs/monitoring.md describes the columns."""

    alarms: pd.DataFrame = field(repr=False)
    machines: pd.DataFrame = field(repr=False)
    verdicts: pd.DataFrame = field(repr=False)
    finding: str
    warnings: list[str]
    _rule: Rule = field(repr=False)
    _healthy: list[str] = field(repr=False)

    @property
    def _unfamiliar_persists(self) -> bool:
        """The sparser they are, the longer they must last."""
        unfamiliar = self.alarms[self.alarms.condition == UNFAMILIAR]
        return bool((unfamiliar.records * unfamiliar.share**2 >= self._rule.memory).any())


def monitor(
    bundle: Bundle | PathLike,
    table: TableSource,
    time: str | None = None,
    by: str | None = None,
    alarm: tuple[int, int] | str = (3, 5),
    *,
    healthy: str | Sequence[str] | None = None,
    dates: str | None = None,
    quantile: float | None = None,
) -> Monitoring:
    """Follow machines over time, and turn the predictions into alarms.

    Args:
        bundle: A bundle or its path.
        table: Records, or a folder of recordings, of which each gets one verdict.
        time: The column of times. By default it is found by its content. `row` means none.
            For recordings: `file` if their names hold the time, or their own column of times.
        by: The column that names each record's machine.
        alarm: (k, n): an alarm is raised when k of the last n records are not healthy.
        healthy: The class or classes that raise no alarm. By default the bundle's.
        dates: `dmy`, `mdy` or `ymd`, for dates such as 01/03/25.
        quantile: The share of familiar records meant to pass the screen.
    """
    rule, opened = Rule.of(alarm), as_bundle(bundle)
    model = opened.model.with_settings(quantile=quantile)
    sound, notes = _healthy_classes(opened, healthy)
    given = {"time": time, "by": by, "dates": dates}
    with choosing(**{option: choice for option, choice in given.items() if choice}):
        records = read_table(table, features=model.features, preparation=model.preparation)
    line = Timeline.of(records)
    owners = np.zeros(len(records), int)
    owners[line.records] = line.machines
    judged = _judged(model, records, sound, owners)
    if len(judged) < len(records):
        line = line.keeping(np.isin(np.arange(len(records)), judged.index))
    judged = judged.loc[line.records] if len(judged) < len(records) else judged.take(line.records)
    spells = episodes(judged.state.to_numpy(), line.machines, rule)

    verdicts = pd.DataFrame(
        {
            "machine": pd.Categorical.from_codes(line.machines, line.names),
            "time": line.times,
            "condition": pd.Index([*model.classes, UNFAMILIAR])[judged.condition],
            "confirmed": judged.confirmed.to_numpy(),
            "novelty": judged.novelty.to_numpy(),
        }
    )
    alarms = _alarms(spells, judged, verdicts, model, sound, records)
    machines = _machines(verdicts, alarms, rule)
    if (short := machines.records < rule.k).any():
        notes.append(
            f"An alarm takes {rule.k} records or recordings, and {short.sum():,} of "
            f"{counted(len(short), 'machine')} had fewer. Use --alarm 1/1 to judge each alone."
        )
    if (brief := int((alarms.records <= rule.memory).sum())) > _MANY * len(machines):
        notes.append(
            f"{brief:,} alarms are brief, and may be chance. "
            f"Try a longer rule, such as --alarm {3 * rule.k}/{3 * rule.n}."
        )
    warnings = [*opened.doubts, *records.warnings, *notes, *line.warnings]
    names = [model.classes[place] for place in sound]
    return Monitoring(
        alarms, machines, verdicts, _finding(alarms, line.times), warnings, rule, names
    )


def _healthy_classes(bundle: Bundle, given: object) -> tuple[list[int], list[str]]:
    """Their places, and a warning if nobody named one."""
    named = bundle.healthy if given is None else given
    if named is not None:
        names = named if isinstance(named, list | tuple) else [named]
        return [bundle.classes.index(healthy_class(str(one), bundle.classes)) for one in names], []
    likely = [at for at, one in enumerate(bundle.classes) if label_key(one) in _WORDS_FOR_HEALTHY]
    taken = quoted(bundle.classes[likely[0]]) + " is taken for it" if likely else ""
    outcome = taken or "every class raises an alarm"
    return likely[:1], [f"The bundle names no healthy class, so {outcome}. Name it with --healthy."]


def _judged(
    model: Predictor, table: Table, healthy: list[int], machines: np.ndarray
) -> pd.DataFrame:
    """A verdict on each record, or on each of several recordings, under its telling position."""
    predicted, unfamiliar = predictions(model, table), len(model.classes)
    codes, names = predicted.prediction.factorize()
    conditions = pd.Index(model.classes).get_indexer(names)[codes]
    conditions[predicted.unfamiliar.to_numpy()] = unfamiliar
    judged = pd.DataFrame(
        {
            "condition": conditions,
            "state": np.where(np.isin(conditions, healthy), HEALTHY, conditions),
            "confirmed": predicted.confirmed.to_numpy(),
            "novelty": predicted.novelty.to_numpy() / model.threshold,
        }
    )
    if (recordings := table.recordings).max() + 1 == len(table):
        return judged
    recordings = recordings + machines * len(table)  # two machines' files may share a name
    if not recordings.any():
        return judged
    # Healthy if most windows are. Else the commonest other state, in its window of middle novelty.
    is_healthy = judged.state == HEALTHY
    judged = judged.assign(recording=recordings)
    side = judged[is_healthy == (is_healthy.groupby(recordings).transform("mean") > 0.5)]
    votes = side.groupby(["recording", "condition"]).novelty
    middle = -(votes.rank(method="first", na_option="top") - votes.transform("size") / 2).abs()
    ranked = side.assign(votes=votes.transform("size"), middle=middle)
    return ranked.sort_values(["votes", "middle"]).groupby("recording").tail(1).sort_index()


def _alarms(
    spells: pd.DataFrame,
    judged: pd.DataFrame,
    verdicts: pd.DataFrame,
    model: Predictor,
    healthy: list[int],
    table: Table,
) -> pd.DataFrame:
    states, confirmed = judged.state.to_numpy(), judged.confirmed.to_numpy()
    showing = [
        start + np.flatnonzero(states[start : end + 1] == state)
        for start, end, state in zip(spells.start, spells.end, spells.state, strict=True)
    ]
    spread = (np.arange(SAMPLED) + 0.5) / SAMPLED
    samples = np.array([own[(spread * len(own)).astype(int)] for own in showing], int)
    samples, records = samples.reshape(-1, SAMPLED), spells.end - spells.start + 1
    alarms = {
        "start": verdicts.time.array[spells.start],
        "end": verdicts.time.array[spells.end],
        "condition": verdicts.condition.array[samples[:, 0]],
        "confirmed": np.array([confirmed[own].mean() > 0.5 for own in showing], bool),
        "records": records,
        "machine": verdicts.machine.array[spells.start].astype(str),
        "open": spells.open,
        "raised": verdicts.time.array[spells.raised],
        "share": np.fromiter(map(len, showing), float) / records,
        "features": explanations(model, healthy, table, judged.index.to_numpy()[samples]),
    }
    return pd.DataFrame(alarms)


def _machines(verdicts: pd.DataFrame, alarms: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    """Those with an open alarm first."""
    records = verdicts.machine.value_counts(sort=False).loc[lambda counts: counts > 0]
    names = records.index.astype(str)
    now = alarms[alarms.open].set_index("machine").reindex(names)
    quiet = np.where(records < rule.k, "too few records", "no alarm")
    machines = {
        "machine": names,
        "state": now.condition.where(now.condition.notna(), quiet).array,
        "since": now.start.convert_dtypes().array,
        "last": verdicts.time.array[records.cumsum().to_numpy() - 1],
        "records": records.to_numpy(),
        "alarms": alarms.machine.value_counts().reindex(names, fill_value=0).to_numpy(),
    }
    return pd.DataFrame(machines).sort_values(
        "since", key=pd.isna, kind="stable", ignore_index=True
    )


def moment(time: object, times: pd.Series) -> str:
    """One of `times` for a sentence, where a number needs its column's name, as in "row 7"."""
    return f"{times.name} " * (times.dtype.kind in "fiu") + when(time)


def _finding(alarms: pd.DataFrame, times: pd.Series) -> str:
    now = alarms[alarms.open]
    if len(now) == 1:
        (one,) = now.itertuples()
        shown = "unfamiliar records" if one.condition == UNFAMILIAR else quoted(one.condition)
        return f"{one.machine or 'The machine'} has shown {shown} since {moment(one.start, times)}."
    if len(now):
        return f"{len(now):,} machines have an open alarm."
    return f"No alarm is open, and {len(alarms):,} ended earlier." if len(alarms) else "No alarm."
