"""What a plant tells of itself.

A time of a record is a number on the plant's `PlantClock`. A `datetime` is the computer's own time.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from latejoin._plant.clock import PlantClock

# ISA-18.2's states. `returned` is its "returned to normal, unacknowledged".
AlarmState = Literal["unacknowledged", "acknowledged", "shelved", "returned", "ended", "closed"]
StepKind = Literal[
    "init",
    "add",
    "label",
    "mark",
    "close",
    "answer",
    "skip",
    "correct",
    "update",
    "acknowledge",
    "shelve",
    "undo",
]


@dataclass(frozen=True)
class Alarm:
    id: str
    machine: str
    condition: str  # a class, `unfamiliar`, `silent` or `frozen`
    start: float
    end: float
    raised: float
    records: int
    open: bool  # it still holds at the machine's last record
    confirmed: bool
    severity: float | None
    rising: bool
    features: str
    state: AlarmState = "unacknowledged"
    note: str = ""
    shelved_until: datetime | None = None
    finding: str | None = None  # what it was closed with; "" if nobody could tell

    @property
    def sounding(self) -> bool:
        return self.state in ("unacknowledged", "acknowledged")


@dataclass(frozen=True)
class MachineStatus:
    name: str  # "" if the plant has one machine and no column that names it
    state: str  # its worst open alarm's condition, or as `monitor` says: `no alarm`, `stopped`, …
    alarm: Alarm | None  # that alarm, which may be shelved or closed
    severity: float | None  # the median of its last few records
    first: float
    last: float
    records: int
    age: float | None  # seconds from its last record to now, if records have dates
    overdue: bool  # by the wall clock, so `state` tells of the past


@dataclass(frozen=True)
class Status:
    sentences: list[str]  # the most important first
    records: int
    unit: str  # what they are: "record", or "window" if they come from recordings
    classes: list[str]
    confirmed: list[str]  # the classes that an answer has shown here
    healthy: str | None
    sensors: list[str]
    answers: int
    machines: list[MachineStatus]  # the worst first
    alarms: list[Alarm]  # those that are open or wait for a person, the most pressing first
    clock: PlantClock
    warnings: list[str]
    synthetic: bool  # its records are made up, as the demo's are

    @property
    def finding(self) -> str:
        return " ".join(self.sentences)


@dataclass(frozen=True, eq=False)
class Curve:
    """Severity along time. Each point is the highest of the records that it stands for."""

    times: np.ndarray
    severity: np.ndarray  # NaN where nothing was judged


@dataclass(frozen=True, eq=False)
class Sensor:
    """Each point has the lowest, mean and highest reading of the records that it stands for."""

    name: str
    low: np.ndarray
    mean: np.ndarray
    high: np.ndarray
    band: tuple[float, float] | None  # where it lies while the machine is healthy


@dataclass(frozen=True, eq=False)
class Trace:
    machine: str
    times: np.ndarray
    severity: np.ndarray
    sensors: list[Sensor]  # the furthest from its band first
    records: int


@dataclass(frozen=True)
class Answer:
    """What a person said of a stretch of one machine's time, or of one record."""

    id: int
    step: int
    machine: str | None  # None for all of them
    start: float
    end: float
    condition: str  # "" if they could not tell
    guess: str  # the model's, before it was told; "" if it had none
    right: bool | None
    note: str


@dataclass(frozen=True)
class OpenQuestion:
    id: str
    machine: str
    time: float
    file: str  # the recording, if the record is of one
    guess: str  # a class, or a group such as `new-1` or `group-2`
    why: str
    readings: dict[str, float]


@dataclass(frozen=True)
class Review:
    question: OpenQuestion | None  # None if nothing is left to ask
    enough: bool  # more answers are unlikely to pay, though one may go on
    accuracy: tuple[float, float] | None  # a 90% interval for the share that is named rightly
    answers: int
    right: int
    choices: list[str]  # the classes that have a name, the healthy one first
    finding: str


@dataclass(frozen=True)
class HistoryStep:
    id: int
    at: datetime
    kind: StepKind
    summary: str
    undone: bool
    guesses: int  # of its answers that still stand
    right: int
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Delivery:
    """What became of one file of an inbox."""

    name: str
    at: datetime
    error: str  # "" if it was taken in
