"""Conditions too rare for their scores to show them.

A condition in one record of a thousand hides among the familiar records' own outliers, and the
federation saw too few of those to say how many to expect. But outliers thin out steadily with
distance from their class, whereas another condition lies beyond a valley.
"""

import numpy as np

FEWEST_RECORDS = 50  # half of them against a fifth as many is no accident of counting
LARGEST_SHARE = 0.005  # of the pool; a commoner condition has to show in the scores
VALLEY = 0.2  # of the density at the island's middle

TOO_RARE = (
    "The new groups lie apart from every known condition, but are so rare that the federation "
    "could have missed them. Check that each is not a rare state of a known condition."
)


def candidate_counts(records: int) -> list[int]:
    """How many of the most novel records to search. None in a pool too small to hold an island."""
    largest = LARGEST_SHARE * records
    return [int(largest / 2), int(2 * largest)] if largest >= FEWEST_RECORDS else []


def is_island(
    points: np.ndarray,
    axes: np.ndarray,
    centres: np.ndarray,
    nearest: np.ndarray,
    members: np.ndarray,
) -> bool:
    """`axes` whiten the points, as they have the known `centres`. `members` marks the group."""
    if np.count_nonzero(members) < FEWEST_RECORDS:
        return False
    directions = points[members].mean(axis=0) @ axes - centres
    along = points @ (axes @ directions.T) - np.einsum("ij,ij->i", centres, directions)
    return all(
        _has_valley(positions[(nearest == known) | members], positions[members])
        for known, positions in enumerate(along.T)
    )


def _has_valley(positions: np.ndarray, members: np.ndarray) -> bool:
    """Whether a band as wide as the members' middle half, between 0 and them, is nearly empty."""
    lower, upper = np.quantile(members, [0.25, 0.75])
    width, positions = upper - lower, np.sort(positions)
    starts = np.linspace(0, lower - width, 32)
    counts = np.searchsorted(positions, starts + width) - np.searchsorted(positions, starts)
    return bool(lower > width and counts.min() <= VALLEY * len(members) / 2)
