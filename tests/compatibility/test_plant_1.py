"""A plant's folder of format 1 opens whole, and goes on."""

import shutil
from pathlib import Path

import pytest

from latejoin._plant.plant import Plant
from tests.pumps import pump

SAMPLE = Path(__file__).parent / "plant-1"


def said_by(plant):
    status = plant.status()
    lines = [
        (status.classes, status.confirmed),
        *((one.name, one.state, one.records, one.first, one.last) for one in status.machines),
        *((one.machine, one.condition, one.start, one.state, one.note) for one in plant.alarms()),
        *((one.machine, one.start, one.end, one.condition, one.note) for one in plant.answers()),
        *((one.id, one.kind, one.summary, one.undone) for one in plant.history()),
        *sorted(
            (one.name, sensor.name, round(float(sensor.mean.sum()), 1))
            for one in status.machines
            for sensor in plant.trace(one.name).sensors
        ),
    ]
    return "".join(f"{line}\n" for line in lines)


@pytest.fixture
def plant(tmp_path):
    shutil.copy(SAMPLE / "plant.sqlite", tmp_path)
    return Plant(tmp_path)


def test_it_says_what_it_said(plant):
    assert said_by(plant) == (SAMPLE / "said.txt").read_text()


def test_its_alarms_go_on_and_its_answers_fit_its_first_bundle_again(plant):
    plant.add([pump("P2", ("worn", 10), start=150)])
    (alarm,) = (one for one in plant.alarms("P2") if one.open)
    assert (alarm.condition, alarm.records, alarm.state) == ("worn", 30, "acknowledged")
    plant.undo(next(step.id for step in plant.history() if step.kind == "update"))
    assert plant.status().classes == plant.status().confirmed == ["good", "worn", "clogged"]
