"""One machine along time: its alarms and answers, its severity and its sensors."""

import sys
from dataclasses import dataclass

from latejoin._plant.clock import PlantClock
from latejoin._plant.page import plots
from latejoin._plant.page.periods import Period
from latejoin._plant.page.plots import SensorPlot, SeverityPlot, Tick
from latejoin._plant.plant import Plant
from latejoin._plant.results import Alarm, Answer, Trace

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
