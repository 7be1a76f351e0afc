"""Learning each machine's healthy state from the records that a person has called healthy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_RECORDS
from latejoin_core.models.displacement import FEWEST_RECORDS
from latejoin_core.models.healthy_history import HealthyHistory
from latejoin_core.models.healthy_state import SHORT, HealthyState, Machines
from latejoin_core.names import counted, label_key, listing
from latejoin_core.parsing.times import GAP
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table
from latejoin_core.tables.machines import (
    by_recording,
    machine_timeline,
    recording_numbers,
    relative_steps,
)
from onboarding.site.variation import FEWEST_IN_TIME, levels_of, variation_of

MOST_FEATURES = 512  # a history holds three square matrices
MOST_KEPT = 12  # of one machine's histories; the smallest goes first
MOST_LEARNED = 5000  # of one machine's records in one pool, in ten stretches


@dataclass(frozen=True)
class Learned:
    model: Predictor
    finding: str = ""
    warnings: tuple[str, ...] = ()


def with_histories(
    model: Predictor, pool: Table, is_healthy: np.ndarray, told: np.ndarray, fingerprint: str
) -> Learned:
    """`is_healthy` and `told` say of each record whether it is taken for that, and by a person."""
    place, earlier = model.healthy_place, model.site.histories
    is_known = any(each.fingerprint == fingerprint for each in earlier)
    if place is None or is_known or not (is_healthy & told).any():
        return Learned(model)
    try:
        line, by = machine_timeline(pool, model.classes)
    except InputError as error:
        return Learned(model, warnings=(f"No healthy history was learned. {error}",))
    if line.elapsed is None:
        return Learned(model)
    if len(model.features) > MOST_FEATURES:
        return Learned(
            model, warnings=(f"A healthy history takes up to {MOST_FEATURES} features.",)
        )

    line, values = by_recording(line, pool, recording_numbers(line, pool))
    assert line.elapsed is not None
    groups = pool.recordings  # a recording is healthy if most of its windows are
    is_healthy = pd.Series(is_healthy).groupby(groups).transform("mean").to_numpy() > 0.5
    told = pd.Series(told).groupby(groups).transform("any").to_numpy()
    usual = model.band_of(place).deviations
    before = Machines(earlier)
    added = []
    for name, own in line.each_machine():
        records = line.records[own]
        has_left = _has_left(before.state_of(name), values[own], line.elapsed[own])
        chosen = _vouched_for(is_healthy[records], told[records], has_left)
        if chosen.sum() >= FEWEST_RECORDS:
            whose = partial(HealthyHistory, name, fingerprint, place)
            history = _history(whose, values[own][chosen], line.elapsed[own][chosen], usual)
            added += [history if line.has_dates else replace(history, step=None)] if history else []
    if not any(each.variation for each in (*earlier, *added)):
        return Learned(model)
    site = replace(model.site, histories=_kept([*earlier, *added]))
    model = replace(model.with_site(site), preparation=replace(model.preparation, by=by))
    return Learned(model, _finding(added), _of_short(site.histories, added))


def _has_left(state: HealthyState | None, values: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """Whether each record lies outside what its machine's own history allowed so far."""
    if not (state and state.is_own):
        return np.zeros(len(values), dtype=bool)
    steps = relative_steps(np.append(np.inf, np.diff(elapsed)), state.step)
    distances, _ = state.distances(values, steps, np.zeros(values.shape[1]))
    return distances.max(axis=1) > 1


def _vouched_for(is_healthy: np.ndarray, told: np.ndarray, has_left: np.ndarray) -> np.ndarray:
    """A record with no label counts only between two healthy answers, if all was well meanwhile.

    The start of a slow failure looks healthy too. But no healthy answer follows it before the
    repair, and by then the machine has left its healthy state.
    """
    answers = pd.Series(is_healthy, dtype=float).where(told)
    is_enclosed = (answers.ffill() == 1).to_numpy() & (answers.bfill() == 1).to_numpy()
    is_new_way = pd.Series(has_left, dtype=float).where(told).bfill() == 1  # a person said so
    is_out = pd.Series(has_left | ~is_healthy) & ~is_new_way
    has_lasted = is_out.rolling(FEWEST_RECORDS).sum() == FEWEST_RECORDS
    was_unwell = has_lasted.groupby(np.cumsum(told)).transform("any").to_numpy()
    return is_healthy & (told | (is_enclosed & ~was_unwell))


def _history(
    whose: Callable[..., HealthyHistory], values: np.ndarray, elapsed: np.ndarray, usual: np.ndarray
) -> HealthyHistory | None:
    """None if the records are a few scattered ones, which show no level."""
    moments = np.diff(elapsed)
    step = float(np.median(moments[moments > 0])) if moments.any() else None
    steps = relative_steps(np.append(np.inf, moments), step)
    stretches = np.cumsum(steps > GAP)

    is_read = np.isnan(values).mean(axis=0) <= 0.5
    values = pd.DataFrame(values).ffill().bfill().to_numpy()
    values = np.where(is_read, values, 0)
    longest_runs = _longest_runs(values) * is_read
    usual = usual * is_read

    chosen = _thinned(len(values))
    values, steps, stretches = values[chosen], steps[chosen], stretches[chosen]
    ways = levels_of(values, steps, stretches, usual)
    is_shown = np.bincount(ways)[ways] >= FEWEST_RECORDS  # or the level would be a record
    if not is_shown.any():
        return None
    values, steps = values[is_shown], steps[is_shown]
    _, ways, counts = np.unique(ways[is_shown], return_inverse=True, return_counts=True)
    return whose(
        levels=pd.DataFrame(values).groupby(ways).mean().to_numpy(),
        counts=counts,
        longest_runs=longest_runs,
        step=step,
        variation=variation_of(values, steps, ways, usual)
        if len(values) >= FEWEST_IN_TIME
        else None,
    )


def _longest_runs(values: np.ndarray) -> np.ndarray:
    """Rows that repeat the last one whole are a logger's freeze, unless most rows do."""
    is_fresh = np.diff(values, axis=0, prepend=np.nan).any(axis=1)
    if values.shape[1] > 1 and is_fresh.mean() > 1 / 2:
        values = values[is_fresh]
    places = np.arange(len(values))[:, None]
    is_new = np.diff(values, axis=0, prepend=np.nan) != 0
    longest = (places - np.maximum.accumulate(places * is_new)).max(axis=0) + 1
    return np.where(longest == len(values), MAX_RECORDS, longest)  # it may never change


def _thinned(count: int) -> np.ndarray:
    starts = np.linspace(0, max(count - MOST_LEARNED // 10, 0), 10).astype(int)
    return np.unique(np.minimum(starts[:, None] + np.arange(MOST_LEARNED // 10), count - 1))


def _kept(histories: list[HealthyHistory]) -> tuple[HealthyHistory, ...]:
    sizes = pd.Series([each.counts.sum() for each in histories])[::-1]  # so the oldest loses a tie
    machines = pd.Series([label_key(each.machine) for each in histories])
    ranks = sizes.groupby(machines).rank(method="first", ascending=False)
    return tuple(each for at, each in enumerate(histories) if ranks[at] <= MOST_KEPT)


def _finding(added: list[HealthyHistory]) -> str:
    if not added:
        return ""
    records = counted(int(sum(each.counts.sum() for each in added)), "record")
    whose = f"{len(added):,} machines" if len(added) > 1 else added[0].machine or "the machine"
    return f"Added {records} to the healthy history of {whose}."


def _of_short(kept: Sequence[HealthyHistory], added: list[HealthyHistory]) -> tuple[str, ...]:
    machines = Machines(kept)
    states = {each.machine: machines.state_of(each.machine) for each in added}
    short = [name for name, one in states.items() if one and one.variation.records < 2 * SHORT]
    if not short:
        return ()
    whose = listing(short) if short[0] else "the machine"
    return (
        f"The healthy history of {whose} is short, so `monitor` gives it wide limits, and may "
        f"still take a slow change for a fault. Label at least {2 * SHORT} healthy records.",
    )
