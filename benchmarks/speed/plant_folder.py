"""A plant's folder with 100 machines and five million synthetic records."""

import compileall
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Cost, Row, processor_seconds
from benchmarks.speed.synthetic import plant, saved
from latejoin._plant.plant import Plant

MACHINES = 100
MINUTES = 50_000  # of each machine, with a record in each
FEATURES = 20
HEALTHY = "known-0"
START = pd.Timestamp("2025-01-01")
FAULTS = {"pump 3": "known-1", "pump 5": "known-2", "pump 7": "late-0"}
ONSET = MINUTES - 600


def minutes(first: int, length: int) -> pd.DataFrame:
    """Every machine has a level of its own, and three fail near the end."""
    drawn = plant(8 * length * MACHINES + 5_000, FEATURES, seed=100 + first, novel=(0.1,))
    names = np.tile([f"pump {number}" for number in range(MACHINES)], length)
    times = first + np.arange(length).repeat(MACHINES)
    conditions = pd.Series(names).map(FAULTS).where(times >= ONSET).fillna(HEALTHY).to_numpy()
    values = np.empty((len(names), FEATURES))
    for condition in set(conditions):
        own = drawn[drawn.label == condition].drop(columns="label").to_numpy()
        values[conditions == condition] = own[: np.sum(conditions == condition)]
    levels = np.random.default_rng(0).normal(size=(MACHINES, FEATURES))
    table = pd.DataFrame(
        (values + np.tile(levels, (length, 1))).round(4), columns=drawn.columns[:-1]
    )
    return table.assign(time=START + pd.to_timedelta(times, "min"), machine=names)


def filled(folder: Path) -> Plant:
    sites = [plant(300, FEATURES, seed) for seed in range(3)]
    fleet = latejoin.federate(sites, healthy=HEALTHY, engine="inprocess")
    north = Plant.create(folder / "north", fleet, time="time", by="machine")
    for first in range(0, MINUTES, 2_000):
        north.add([minutes(first, 2_000)])
        if not first:
            day = {"start": [START], "end": [START + pd.Timedelta(days=1)], "condition": [HEALTHY]}
            north.label(pd.DataFrame(day))
    return north


def five_million(folder: Path) -> Iterator[Row]:
    north = filled(folder)
    yield _adding_an_hour(folder)

    def first_screen() -> None:
        north.status()
        north.curves()

    def machine_page() -> None:
        north.trace("pump 3")
        north.alarms("pump 3")

    yield _row("What the first screen reads", [first_screen] * 5)
    yield _row("What a machine's page reads, over all its time", [machine_page] * 5)
    north.review()
    yield _row("An answer, and the next question", [partial(_answer, north)] * 11)
    alarms = [alarm for alarm in north.status().alarms if alarm.open and alarm.machine in FAULTS]
    closings = [partial(north.close, one.id, FAULTS[one.machine] + "!") for one in alarms]
    yield _row("Closing an alarm with a finding", closings)


def _adding_an_hour(folder: Path) -> Row:
    hours = count(MINUTES, 60)
    for package in ("latejoin", "latejoin_core"):  # as installing it does
        compileall.compile_dir(measuring.ROOT / package, quiet=1)

    def adding() -> Cost:
        saved(minutes(next(hours), 60), folder / "hour.csv")
        command = ["-m", "latejoin", "plant", "add", "north", "hour.csv"]
        return measuring.python(folder, *command, statuses=(1,))

    importing = partial(measuring.python, folder, "-c", "import pandas")
    work = f"`plant add` of an hour, 6,000 × {FEATURES}, to five million records"
    return measuring.compared(11, work, adding, "`import pandas`", importing)


def _answer(north: Plant) -> None:
    question = north.review().question
    assert question is not None
    is_faulty = question.time >= (START + pd.Timedelta(minutes=ONSET)).timestamp()
    north.answer(question.id, FAULTS.get(question.machine, HEALTHY) + "!" if is_faulty else HEALTHY)
    north.review()


def _row(work: str, turns: Sequence[Callable[[], object]]) -> Row:
    seconds = [processor_seconds(turn) for turn in turns]
    took = f"{statistics.median(seconds):.2f} s of processor time, and {max(seconds):.2f} s at most"
    return Row(work, took, "–", "–")
