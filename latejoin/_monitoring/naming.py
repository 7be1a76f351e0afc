"""What the classifier makes of records: each one's condition, and when it cannot tell."""

import numpy as np
import pandas as pd

from latejoin._monitoring.states import HEALTHY, UNDECIDED, Criteria
from latejoin_core.models.network import chunks

OPEN = 9.0  # squared distance: the other cells favour a class by less than three deviations


def named(criteria: Criteria, values: np.ndarray) -> pd.DataFrame:
    """`condition`, `state`, `confirmed`, and `novelty` over the threshold."""
    said = criteria.model.judge(values)
    novelty = said.novelty / criteria.model.threshold
    conditions = np.where(novelty > 1, criteria.unfamiliar, said.classes)
    states = np.where(np.isin(conditions, criteria.healthy), HEALTHY, conditions)
    gappy = np.flatnonzero(np.isnan(values).any(axis=1) & (novelty <= 1))
    for rows in (gappy[part] for part in chunks(len(gappy)) if len(gappy)):
        states[rows[_left_open(criteria, values[rows])]] = UNDECIDED
    columns = {"condition": conditions, "state": states, "confirmed": said.confirmed}
    return pd.DataFrame(columns | {"novelty": novelty})


def _left_open(criteria: Criteria, values: np.ndarray) -> np.ndarray:
    """Whether each record is healthy or a fault, as its empty cells are filled in."""
    model, is_healthy = criteria.model, np.isin(np.arange(criteria.unfamiliar), criteria.healthy)
    if not model.imputer or is_healthy.all() or not is_healthy.any():
        return np.zeros(len(values), dtype=bool)
    completions = model.imputer.completions(model.scaler.transform(values), np.isnan(values))
    sides = [np.where(side, completions.distances, np.inf) for side in (is_healthy, ~is_healthy)]
    is_open = np.abs(sides[0].min(axis=1) - sides[1].min(axis=1)) < OPEN
    for side, healthy in zip(sides, (True, False), strict=True):
        filled = completions.filled_by(side.argmin(axis=1))
        is_open &= is_healthy[model.logits(filled).argmax(axis=1)] == healthy
    return is_open


def by_vote(windows: pd.DataFrame, recordings: np.ndarray) -> pd.DataFrame:
    """One of each recording's windows stands for it, in the order of their numbers.

    It is healthy if most are. Else it has the commonest other state, and a middling novelty.
    """
    is_healthy = windows.state < 0
    windows = windows.assign(recording=recordings)
    side = windows[is_healthy == (is_healthy.groupby(recordings).transform("mean") > 0.5)]
    votes = side.groupby(["recording", "state"]).novelty
    middle = -(votes.rank(method="first", na_option="top") - votes.transform("size") / 2).abs()
    ranked = side.assign(votes=votes.transform("size"), middle=middle)
    chosen = ranked.sort_values(["recording", "votes", "middle"]).groupby("recording").tail(1)
    return chosen.drop(columns=["recording", "votes", "middle"]).reset_index(drop=True)
