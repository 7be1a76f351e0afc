"""Write a synthetic plant's folder that holds every kind of step, and what it said then.

python tests/compatibility/plant-1/write_sample.py FOLDER, from the root with it on PYTHONPATH.
The stored sample stands for users' folders, so it is never written again.
"""

import sys
from pathlib import Path

import pandas as pd

from latejoin._plant.plant import Plant
from tests.compatibility.test_plant_1 import said_by
from tests.pumps import federation, log, pump

fleet = federation(statistics_only=True)
plant = Plant.create(sys.argv[1], fleet, time="time", by="pump", synthetic=True)
pumps = [
    pump("P1", ("good", 90), ("worn", 10), ("good", 50)),
    pump("P2", ("good", 130), ("worn", 20)),
    pump("P3", ("good", 120), ("clogged", 30)),
]
plant.add([pd.concat(pumps, ignore_index=True)])
plant.label(log(("", "good", 0, 79)))
plant.answer(plant.review().question.id, "clogged")
plant.close(plant.alarms("P3")[0].id, "clogged", "The strainer was full.")
mark = plant.mark("P1", *plant.stretch("2025-03-06 18:00", "2025-03-07 03:00"), "rubbing!")
plant.correct(plant.answers(step=mark.id)[0].id, "worn")
plant.update(federation(("good", "worn", "leak"), seed=1, statistics_only=True))
plant.shelve(plant.alarms("P2")[0].id, 8)
plant.undo()
plant.acknowledge(plant.alarms("P2")[0].id, "A bearing is on order.")
Path(sys.argv[1], "said.txt").write_text(said_by(plant))
