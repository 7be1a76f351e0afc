"""The period of time that a plot shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from latejoin._plant.clock import PlantClock
from latejoin._plant.page.fields import Fields
from latejoin._plant.results import MachineStatus
from latejoin_core.parsing.times import DAY

LENGTHS = {"day": DAY, "week": 7 * DAY, "month": 31 * DAY, "year": 366 * DAY, "all": math.inf}
RECORDS_AT_FIRST = 500  # of a machine: about one for each point of a plot
_CONTEXT = 30  # records on either side of a stretch, at the least


@dataclass(frozen=True)
class Period:
    start: float
    end: float
    name: str = ""  # among `LENGTHS`, if it ends at the newest record

    @classmethod
    def of(cls, machines: Sequence[MachineStatus]) -> "Period":
        return cls(min(one.first for one in machines), max(one.last for one in machines), "all")

    @property
    def length(self) -> float:
        return self.end - self.start

    def share(self, time: float) -> float:
        """How far along it a time lies."""
        return (time - self.start) / self.length if self.length else 0.5

    def within(self, whole: "Period") -> "Period":
        """Moved inside, and cut only if it is too long for that."""
        if self.length >= whole.length:
            return whole
        start = min(max(self.start, whole.start), whole.end - self.length)
        return self if start == self.start else Period(start, start + self.length)

    def moved(self, lengths: float) -> "Period":
        return Period(self.start + lengths * self.length, self.end + lengths * self.length)

    def widened(self, margin: float) -> "Period":
        return Period(self.start - margin, self.end + margin)


def offered(machines: Sequence[MachineStatus], clock: PlantClock) -> list[Period]:
    """The last day, week and so on, as far as the records reach."""
    whole = Period.of(machines)
    shorter = [
        Period(whole.end - length, whole.end, name)
        for name, length in LENGTHS.items()
        if clock.has_dates and length < whole.length
    ]
    return [*shorter, whole]


def asked_for(query: Fields, machines: Sequence[MachineStatus], clock: PlantClock) -> Period:
    if "start" in query:
        start, end = sorted([query.number("start"), query.number("end")])
        return Period(start, end).within(Period.of(machines))
    periods = offered(machines, clock)
    enough = RECORDS_AT_FIRST * median(map(_mean_step, machines))
    named = [one for one in periods if one.name == query.text("last")]
    long_enough = [one for one in periods if one.length >= enough]
    return [*named, *long_enough, periods[-1]][0]


def about(start: float, end: float, machine: MachineStatus) -> Period:
    """A stretch, with as much again before it and after it."""
    margin = max(end - start, _CONTEXT * _mean_step(machine))
    return Period(start, end).widened(margin).within(Period.of([machine]))


def _mean_step(machine: MachineStatus) -> float:
    return (machine.last - machine.first) / max(machine.records - 1, 1)
