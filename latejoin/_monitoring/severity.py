"""How bad a stretch of records is, and whether it is getting worse."""

import numpy as np

FEWEST_FOR_TREND = 9  # records
LEAST_RISE = 1.1  # times the earlier severity


def peak(severities: np.ndarray, records: int) -> float:
    """The highest that so many records reached, so that one wild reading does not set it."""
    known = np.sort(severities[~np.isnan(severities)])
    return float(known[-records:][0]) if len(known) else np.nan


def is_rising(severities: np.ndarray) -> bool:
    """Whether the last third lies clearly above the middle one. The first holds the onset."""
    known = severities[~np.isnan(severities)]
    if len(known) < FEWEST_FOR_TREND:
        return False
    third = len(known) // 3
    middle, last = np.median(known[-2 * third : -third]), np.median(known[-third:])
    jitter = np.median(np.abs(np.diff(known[-2 * third :])))  # about one deviation
    standard_error = 1.25 * jitter * np.sqrt(2 / third)
    return bool(last > LEAST_RISE * middle and last - middle > 3 * standard_error)
