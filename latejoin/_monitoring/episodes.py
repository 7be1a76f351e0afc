"""From a verdict on each record to a few alarms: a k-of-n rule with hysteresis."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_RECORDS

HEALTHY = -1  # any other state is a number from 0


@dataclass(frozen=True)
class Rule:
    """An alarm is raised by k of the last n records, and cleared by under k/3 of the last 2n."""

    k: int
    n: int

    @classmethod
    def of(cls, alarm: object) -> "Rule":
        match alarm.split("/") if isinstance(alarm, str) else alarm:
            case (Integral() | str() as k, Integral() | str() as n) if f"{k}{n}".isdecimal():
                if k and n and 1 <= int(k) <= int(n) <= MAX_RECORDS:
                    return cls(int(k), int(n))
        raise InputError(
            f"An alarm needs K of the last N records, with K from 1 to N, but {alarm!r} came. "
            "Give it as --alarm 3/5, or in Python as (3, 5)."
        )

    @property
    def memory(self) -> int:
        """How many records back the rule looks."""
        return 2 * self.n

    def runs(self, moments: np.ndarray) -> np.ndarray:
        """(runs, 4): start, raised, end and cleared, from the rising moments of one symptom."""
        k, few = self.k, math.ceil(self.k / 3)
        later = np.arange(k - 1, len(moments))
        clears = moments[later - few + 1] + self.memory  # unless the symptom is back by then
        is_last = clears < np.append(moments[k:], np.inf)
        holding = np.flatnonzero(moments[later] - moments[later - k + 1] < self.n)
        closing = np.flatnonzero(is_last)
        stretch = np.searchsorted(closing, holding)
        first, last = (np.diff(stretch, prepend=-1) > 0), (np.diff(stretch, append=np.inf) > 0)
        raised, end = moments[later[holding[first]]], moments[later[holding[last]]]
        return np.stack([moments[holding[first]], raised, end, clears[closing[stretch[last]]]], 1)


def episodes(states: np.ndarray, machines: np.ndarray, rule: Rule) -> pd.DataFrame:
    """`start`, `raised` and `end` as positions, `state` and `open`, for records sorted by machine.

    Every record that is not healthy counts towards an alarm, so a machine that wavers between
    faults is not missed. An alarm is cut in two only where another state outlasts its own.
    """
    moments = np.arange(len(states)) + machines * rule.memory  # no window spans two machines
    abnormal = np.flatnonzero(states != HEALTHY)
    start, raised, end, cleared = rule.runs(moments[abnormal]).T  # each run of these is a spell
    cuts, cuts_raised = _takeovers(states, moments, start, rule)
    spell = np.append(np.arange(len(start)), np.searchsorted(start, cuts, "right") - 1)
    pieces = pd.DataFrame({"spell": spell, "start": np.append(start, cuts)})
    pieces = pieces.assign(raised=np.append(raised, cuts_raised)).sort_values("start")
    pieces["end"] = np.minimum(pieces.start.shift(-1).fillna(np.inf) - 1, end[pieces.spell])

    first = np.searchsorted(moments[abnormal], pieces.start)
    last = np.searchsorted(moments[abnormal], pieces.end, "right") - 1
    shown = states[abnormal]
    pieces["state"] = [
        np.bincount(shown[a : b + 1]).argmax() for a, b in zip(first, last, strict=True)
    ]
    pieces["start"], pieces["end"] = abnormal[first], abnormal[last]
    pieces["raised"] = np.searchsorted(moments, pieces.raised)

    differs = pieces[["spell", "state"]].diff().ne(0).any(axis=1)
    alarms = pieces[differs].assign(end=pieces.end.groupby(differs.cumsum()).max().to_numpy())
    now = moments[np.searchsorted(machines, machines[alarms.start], "right") - 1]
    alarms["open"] = (cleared[alarms.spell] > now) & ~alarms.spell.duplicated(keep="last")
    return alarms.drop(columns="spell").reset_index(drop=True).astype({"state": int})


def _takeovers(
    states: np.ndarray, moments: np.ndarray, spells: np.ndarray, rule: Rule
) -> tuple[np.ndarray, np.ndarray]:
    """Where one state's run goes on after all the earlier ones of its spell, and when it shows."""
    present = np.unique(np.append(pd.unique(states), 0))
    runs = np.concatenate(
        [rule.runs(moments[states == one]) for one in present[present != HEALTHY]]
    )
    start, raised, end, _ = runs[np.argsort(runs[:, 1])].T
    reached = np.maximum.accumulate(np.append(-1, end))[:-1]
    cuts = np.maximum(start, reached + 1)
    in_same_spell = reached >= spells[np.searchsorted(spells, start, "right") - 1]
    outlasts = in_same_spell & (end - cuts + 1 >= rule.k)
    return cuts[outlasts], np.maximum(raised, cuts + rule.k - 1)[outlasts]
