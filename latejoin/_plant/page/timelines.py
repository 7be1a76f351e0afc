"""One machine along time: its alarms and answers, its severity and its sensors."""

import sys
from dataclasses import dataclass, replace

import numpy as np

from latejoin._plant.clock import PlantClock
from latejoin._plant.page import plots
from latejoin._plant.page.periods import Period
from latejoin._plant.page.plots import SensorPlot, SeverityPlot, Tick
from latejoin._plant.plant import Plant
from latejoin._plant.results import Alarm, Answer, Sensor, Trace

MOST_STRETCHES = 200  # of each kind, the newest
EVERY = sys.maxsize  # as a limit


@dataclass(frozen=True)
class MachineTimeline:
    period: Period
    records: int
    ticks: list[Tick]
    severity: SeverityPlot
    sensors: list[SensorPlot]
    alarms: list[Alarm]
    answers: list[Answer]

    @classmethod
    def of(
        cls, plant: Plant, clock: PlantClock, trace: Trace, period: Period, sensors: slice
    ) -> "MachineTimeline":
        answers = [
            answer
            for answer in plant.answers(trace.machine, limit=EVERY)
            if answer.condition and answer.start <= period.end and answer.end >= period.start
        ]
        return cls(
            period,
            trace.records,
            plots.time_ticks(period, clock),
            plots.severity_plot(trace, period),
            [plots.sensor_plot(sensor, trace.times, period) for sensor in trace.sensors[sensors]],
            plant.alarms(trace.machine, period.start, period.end, MOST_STRETCHES),
            answers[:MOST_STRETCHES],
        )


def with_constant_sensors_first(trace: Trace, start: float, end: float) -> Trace:
    """A frozen sensor mostly lies within its band, and so would not be among those drawn."""
    within = np.flatnonzero((trace.times >= start) & (trace.times <= end))
    inner = within[1:-1]  # a point at an edge may also stand for records outside

    def varies(sensor: Sensor) -> bool:
        return len(np.unique([sensor.low[inner], sensor.high[inner]])) > 1

    return replace(trace, sensors=sorted(trace.sensors, key=varies))
