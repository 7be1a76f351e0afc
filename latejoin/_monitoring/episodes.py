"""From a verdict on each record to a few alarms: a k-of-n rule with hysteresis."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from latejoin._monitoring.states import HEALTHY
from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_RECORDS

_SOON = 10  # times the rule's memory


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


def episodes(
    states: np.ndarray, machines: np.ndarray, rule: Rule, unfamiliar: int = HEALTHY
) -> pd.DataFrame:
    """`start`, `raised` and `end` as positions, `state` and `open`, for records sorted by machine.

    Every record that is not healthy counts towards a spell, so a machine that wavers between
    faults is not missed. Within it, each state that meets the rule by itself has its own alarm.
    """
    moments = np.arange(len(states)) + machines * rule.memory  # no window spans two machines
    spells = rule.runs(moments[states != HEALTHY])
    shown = np.unique(states[states != HEALTHY]) if len(spells) else states[:0]
    is_named = (states != HEALTHY) & (states != unfamiliar)
    own = []
    for state in shown:
        others = moments[is_named & (states != state)]
        own.append(_joined(moments[states == state], others, spells, state, rule))
    runs = pd.concat([*own, _unnamed(spells, own, states, moments)], ignore_index=True)
    runs = runs.sort_values(["raised", "state"], ignore_index=True)

    # Between them, a spell's alarms last as long as it does.
    is_first = ~runs.spell.duplicated()
    runs.loc[is_first, ["start", "raised"]] = spells[:, :2]
    runs["cleared"] = np.minimum(runs.cleared, runs.end + rule.n)  # unless it is the last one left
    last = runs.groupby("spell").end.idxmax()
    runs.loc[last, ["end", "cleared"]] = spells[:, 2:]

    alarms = {name: np.searchsorted(moments, runs[name]) for name in ("start", "raised", "end")}
    now = moments[np.searchsorted(machines, machines[alarms["start"]], "right") - 1]
    return pd.DataFrame(alarms).assign(state=runs.state, open=runs.cleared > now)


def _joined(
    own: np.ndarray, others: np.ndarray, spells: np.ndarray, state: int, rule: Rule
) -> pd.DataFrame:
    """One state's runs. One that soon returns within its spell is still the same alarm.

    That is not so if another fault took over meanwhile. `others` are the moments of those.
    """
    runs = rule.runs(own)
    spell = np.searchsorted(spells[:, 0], runs[:, 0], "right") - 1
    left, back = runs[:-1, 2], runs[1:, 0]
    ours = np.searchsorted(own, back) - np.searchsorted(own, left, "right")
    theirs = np.searchsorted(others, back) - np.searchsorted(others, left, "right")
    taken_over = theirs > 3 * rule.memory * (ours + 1)
    is_new = (np.diff(spell) > 0) | (back - left > _SOON * rule.memory) | taken_over
    first = np.flatnonzero(np.append(True, is_new)[: len(runs)])
    last = np.flatnonzero(np.append(is_new, True)[: len(runs)])
    return _frame(np.hstack([runs[first, :2], runs[last, 2:]]), spell[first], state)


def _unnamed(
    spells: np.ndarray, own: list[pd.DataFrame], states: np.ndarray, moments: np.ndarray
) -> pd.DataFrame:
    """The spells in which no state meets the rule by itself, each under its commonest."""
    rest = np.setdiff1d(np.arange(len(spells)), np.concatenate([[], *(one.spell for one in own)]))
    stretches = (states[a : b + 1] for a, b in np.searchsorted(moments, spells[rest][:, [0, 2]]))
    commonest = [np.bincount(stretch[stretch != HEALTHY]).argmax() for stretch in stretches]
    return _frame(spells[rest], rest, np.array(commonest, dtype=int))


def _frame(runs: np.ndarray, spell: np.ndarray, state: np.ndarray | int) -> pd.DataFrame:
    frame = pd.DataFrame(runs, columns=["start", "raised", "end", "cleared"], dtype=np.int64)
    return frame.assign(spell=spell, state=state).astype(np.int64)
