"""Columns that count time or samples, and the rate that they give."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from latejoin_core.names import feature_key

RATE_NAME = r"(?:sampl\w*[ _]?(?:rate|freq\w*)|abtast(?:rate|frequenz)|rate|fs)"
SECONDS = dict.fromkeys(("s", "sec", "second", "seconds"), 1.0)
SECONDS |= {"ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}

_TIME = re.compile(r"(.*[\W_])?(time|zeit|temps|tiempo)(stamp)?|t|x[_-](value|axis)|seconds?")
_INDEX = re.compile(r"index|idx|n|#|record|samples?( no\.?)?")
_WITH_UNIT = re.compile(rf"(.*?)(?:[\W_]+({'|'.join(SECONDS)})\W*|\s*[\[(].*)")
# How far a step may be from the mean step in a column that is a clock by its values alone.
_JITTER = 0.05


def without_clocks(
    columns: dict[str, np.ndarray], units: Mapping[str, str]
) -> tuple[dict[str, np.ndarray], float | None]:
    """The channels and the rate. A clock rises, and is so named or leads in even steps."""
    channels, rate = dict[str, np.ndarray](), None
    for at, (name, values) in enumerate(columns.items()):
        key = feature_key(f"{name} {units.get(name, '')}")
        word, unit = parts.groups() if (parts := _WITH_UNIT.fullmatch(key)) else (key, None)
        known = np.flatnonzero(np.isfinite(values))
        steps = np.diff(values[known].astype(np.float64)) / np.diff(known)
        step = float(steps.mean()) if len(steps) else 0.0
        is_rising, is_time = step > 0 and (steps >= 0).all(), _TIME.fullmatch(word)
        is_leading = not channels and at + 1 < len(columns)
        is_even = is_rising and is_leading and np.allclose(steps, step, rtol=_JITTER, atol=0)
        if not (is_even or (is_rising and (is_time or _INDEX.fullmatch(word)))):
            channels[name] = values
        elif unit or (is_time and word == key and step < 1):  # whole steps could be any unit
            slope = np.polyfit(known, values[known] - values[known[0]], 1)[0]  # evens out jitter
            rate = rounded(1 / (slope * SECONDS[unit or "s"]))
    return channels, rate


def stamped_rate(column: pd.Series) -> float | None:
    """From ISO dates and times, if they are fine enough to tell each sample from the next."""
    if not re.match(r"\s*\d{4}-\d\d-\d\d[ T]\d", str(column.iloc[0])):
        return None
    times = pd.to_datetime(column.str.strip(), format="ISO8601", errors="coerce", utc=True)
    steps = times.diff().dt.total_seconds().dropna()
    if not len(steps) or not (steps > 0).all():
        return None
    return rounded(1 / steps[steps < 2 * steps.median()].mean())  # a pause is no step


def rounded(rate: float) -> float:
    """Clocks are rounded and jitter, and every site must arrive at the same rate."""
    return float(f"{rate:.3g}")
