"""The one axis of time on which all of a plant's records lie."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import quoted
from latejoin_core.parsing.times import read_times, when

_MICROSECONDS = 1e6


@dataclass(frozen=True)
class PlantClock:
    """Dates count seconds since 1970, and records with no times are numbered from 1.

    Dates with a zone are kept in UTC, and dates without one as they were written.
    """

    kind: Literal["dates", "numbers", "order"] = "order"
    name: str = "record"  # of the column
    zone: float | None = None  # seconds east of UTC, as the latest table had it
    dates: str | None = None  # the order of day, month and year, if the user gave it

    @classmethod
    def of(cls, times: pd.Series, dates: str | None) -> "PlantClock":
        if times.dtype.kind != "M":
            return cls("numbers", str(times.name), None, dates)
        offset = times.max().utcoffset()
        zone = None if offset is None else offset.total_seconds()
        return cls("dates", str(times.name), zone, dates)

    @property
    def has_dates(self) -> bool:
        return self.kind == "dates"

    def numbers(self, times: pd.Series) -> np.ndarray:
        """A date with no zone is taken to be in the plant's."""
        if times.dtype.kind != "M":
            return times.to_numpy(float)
        if self.zone is None:
            times = times.dt.tz_localize(None)
        elif times.dt.tz is None:
            times = times - timedelta(seconds=self.zone)
        dates = times.to_numpy("M8[us]")
        return np.where(np.isnat(dates), np.nan, dates.view(np.int64) / _MICROSECONDS)

    def column(self, times: np.ndarray) -> pd.Series:
        """As a table would hold them."""
        if not self.has_dates:
            return pd.Series(times, name=self.name)
        dates = pd.Series(np.round(times * _MICROSECONDS).astype("M8[us]"), name=self.name)
        if self.zone is None:
            return dates
        return dates.dt.tz_localize(UTC).dt.tz_convert(self._timezone)

    def shown(self, time: float) -> pd.Timestamp | float:
        if not self.has_dates:
            return int(time) if float(time).is_integer() else float(time)
        return pd.Timestamp(round(time * _MICROSECONDS), unit="us", tz=self._timezone)

    def text(self, time: float) -> str:
        """For a sentence, where a number needs its column's name, as in "record 7"."""
        written = when(self.shown(time))
        return written if self.has_dates else f"{self.name} {written}"

    def parse(self, text: str) -> float:
        """One time as a person typed it, or as `text` wrote it."""
        typed = text.strip().removeprefix(self.name).strip()
        if not typed:
            raise InputError("The time is empty.")
        column = pd.Series([typed], name="time")
        times = read_times(column, np.array([1]), self.dates, [])
        if (times.dtype.kind == "M") != self.has_dates:
            wanted = "a date, such as 2025-03-31 14:00" if self.has_dates else "a number"
            raise InputError(f"{quoted(text)} is no time of this plant's. Give {wanted}.")
        return float(self.numbers(times)[0])

    def now(self) -> float | None:
        """Dates with no zone are taken to be in this computer's."""
        if not self.has_dates:
            return None
        now = datetime.now(UTC)
        if self.zone is None:
            now = now.astimezone().replace(tzinfo=UTC)
        return now.timestamp()

    @property
    def _timezone(self) -> timezone | None:
        return None if self.zone is None else timezone(timedelta(seconds=self.zone))
