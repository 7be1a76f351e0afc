"""How each machine is now, and all of it in a sentence. "No alarm" is said only of one judged."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from latejoin._monitoring.episodes import Rule
from latejoin._monitoring.judging import Judged
from latejoin._monitoring.states import (
    EMPTY,
    FROZEN,
    SILENT,
    STOPPED,
    UNDECIDED,
    UNFAMILIAR,
    Criteria,
)
from latejoin_core.names import counted, listing, quoted
from latejoin_core.parsing.times import when

NO_ALARM, IS_STOPPED = "no alarm", "stopped"
TOO_FEW, NOT_JUDGED = "too few records", "not judged"
_MANY = 20  # brief alarms of one machine: more than anybody would look into
_MOST_NAMED = 5  # machines with dead sensors


class DeadSensors(NamedTuple):
    """Those that gave one machine's latest records no reading."""

    machine: str
    names: list[str]
    since: str


def quiet_state(states: np.ndarray, rule: Rule) -> str:
    """Of a machine that has no open alarm, from its latest verdicts."""
    if states[-1] == STOPPED:
        return IS_STOPPED
    running = states[states != STOPPED]
    if len(running) < rule.k:
        return TOO_FEW
    latest = running[-rule.memory :]
    return NOT_JUDGED if np.isin(latest, (UNDECIDED, EMPTY)).mean() > 0.5 else NO_ALARM


def machine_table(found: Judged, alarms: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    """Those with an open alarm first, and the worst of them first."""
    names, stretches = map(list, zip(*found.line.each_machine(), strict=True))
    states, severities = found.verdicts.state.to_numpy(), found.verdicts.severity.to_numpy()
    now = alarms[alarms.open].drop_duplicates("machine", keep="last")
    now = now.set_index("machine").reindex(names)
    quiet = [quiet_state(states[own], rule) for own in stretches]
    latest = (pd.Series(severities[own][-rule.n :]).dropna() for own in stretches)
    table = pd.DataFrame(
        {
            "machine": pd.array(names, dtype=str),
            "state": now.condition.where(now.condition.notna(), quiet).array,
            "since": now.start.convert_dtypes().array,
            "last": found.line.times.array[[own.stop - 1 for own in stretches]],
            "records": [own.stop - own.start for own in stretches],
            "alarms": alarms.machine.value_counts().reindex(names, fill_value=0).to_numpy(),
            "severity": [each.median() for each in latest],
        }
    )
    table.loc[table.state.isin((SILENT, FROZEN)), "severity"] = np.nan  # the last one is stale
    worst_first = np.lexsort((-table.severity.fillna(0) * table.since.notna(), table.since.isna()))
    return table.take(worst_first).reset_index(drop=True)


def moment(time: object, times: pd.Series) -> str:
    """One of `times` for a sentence, where a number needs its column's name, as in "row 7"."""
    return f"{times.name} " * (times.dtype.kind in "fiu") + when(time)


def finding(
    alarms: pd.DataFrame, machines: pd.DataFrame, times: pd.Series, dead: list[DeadSensors]
) -> str:
    now = alarms[alarms.open]
    if now.machine.nunique() > 1:
        return f"{now.machine.nunique():,} machines have an open alarm."
    if len(now):
        shown = (
            f"{_showing(one.condition)} since {moment(one.start, times)}"
            for one in now.itertuples()
        )
        return f"{now.machine.iloc[0] or 'The machine'} has {', and has '.join(shown)}."
    unjudged = machines[machines.state != NO_ALARM]
    if not len(unjudged):
        return (
            f"No alarm is open, and {len(alarms):,} ended earlier." if len(alarms) else "No alarm."
        )
    sentences = [
        unjudged_sentence(state, own.machine.tolist(), dead)
        for state, own in unjudged.groupby("state")
    ]
    if judged := len(machines) - len(unjudged):
        sentences.append(f"No alarm is open on {counted(judged, 'other machine')}.")
    return " ".join(sentences)


def _showing(condition: str) -> str:
    words = {UNFAMILIAR: "shown unfamiliar records", SILENT: "been silent", FROZEN: "been frozen"}
    return words.get(condition, f"shown {quoted(condition)}")


def unjudged_sentence(state: str, names: list[str], dead: Sequence[DeadSensors] = ()) -> str:
    subject = listing(names) if names[0] else "The machine"
    if state == IS_STOPPED:
        return f"{subject} {'is' if len(names) == 1 else 'are'} stopped."
    cause = "too few records came"
    if state == NOT_JUDGED:
        sensors = dict.fromkeys(name for one in dead if one.machine in names for name in one.names)
        lack = f"the lack of {listing(sensors)}" if sensors else "empty cells"
        cause = f"{lack} could hide a fault"
    return f"{subject} could not be judged: {cause}."


def cautions(
    criteria: Criteria,
    alarms: pd.DataFrame,
    machines: pd.DataFrame,
    dead: list[DeadSensors],
    rule: Rule,
) -> Iterator[str]:
    if short := int((machines.state == TOO_FEW).sum()):
        yield (
            f"An alarm takes {rule.k} records or recordings, and {short:,} of "
            f"{counted(len(machines), 'machine')} had fewer. Use --alarm 1/1 to judge each alone."
        )
    if (brief := int((alarms.records <= rule.memory).sum())) > _MANY * len(machines):
        yield (
            f"{brief:,} alarms are brief, and may be chance. "
            f"Try a longer rule, such as --alarm {3 * rule.k}/{3 * rule.n}."
        )
    for one in dead[:_MOST_NAMED]:
        yield (
            f"{one.machine or 'The machine'} has had no reading of {listing(one.names)} since "
            f"{one.since}. A fault that shows only there goes unseen."
        )
    if len(dead) > _MOST_NAMED:
        yield f"{counted(len(dead) - _MOST_NAMED, 'more machine')} also lack readings."
    states = {name: criteria.state_of(name) for name in sorted(machines.machine)}
    if strangers := [name for name, state in states.items() if state and not state.is_own]:
        subject = listing(strangers) if strangers[0] else "a machine that the table does not name"
        yield (
            f"There is no healthy history of {subject}, so the site's other machines stand in. "
            "Onboard its healthy records to give it a level of its own."
        )


def dead_sensors(found: Judged, features: Sequence[str], rule: Rule) -> Iterator[DeadSensors]:
    is_read, times = ~np.isin(found.verdicts.state, (EMPTY, STOPPED)), found.line.times
    for machine, own in found.line.each_machine():
        rows = own.start + np.flatnonzero(is_read[own])
        dead = np.flatnonzero(np.isnan(found.values[rows[-rule.memory :]]).all(axis=0))
        if len(rows) and len(dead):
            has_some = ~np.isnan(found.values[np.ix_(rows, dead)]).all(axis=1)
            since = times.iloc[rows[np.flatnonzero(has_some).max(initial=-1) + 1]]
            yield DeadSensors(machine, [features[at] for at in dead.tolist()], moment(since, times))
