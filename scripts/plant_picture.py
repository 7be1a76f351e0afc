"""Picture the first screen of a synthetic plant, for the README. It needs chromium on the PATH.

python scripts/plant_picture.py docs/images/plant.png
"""

import shutil
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import latejoin
from latejoin._plant.page.server import PageServer
from latejoin._plant.plant import Plant

SENSORS = ["flow", "pressure", "vibration", "temperature", "current"]
HEALTHY = np.array([52, 4.0, 2.0, 60, 14.5])
NOISE = np.array([1.0, 0.1, 0.1, 1.0, 0.3])
SHIFTS = {"good": [0, 0, 0, 0, 0], "worn bearing": [0, 0, 12, 8, 0], "clog": [-7, 7, 0, 0, 0]}
HOURS = 60 * 24
# Each pump's condition, and how far it has gone at so many days before now.
PUMPS = {
    "Feed pump 1": ("good", {0: 0}),
    "Feed pump 2": ("worn bearing", {-8: 0, -4: 0.6, 0: 1.5}),
    "Cooling pump 1": ("clog", {-3.2: 0, -3: 1}),
    "Cooling pump 2": ("good", {0: 0}),
    "Booster": ("worn bearing", {-24: 0, -20: 1.1, -19: 1.1, -18.99: 0}),
    "Sump pump": ("good", {0: 0}),
}


def readings(shifts: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    values = HEALTHY + NOISE * (shifts + random.normal(size=shifts.shape))
    return pd.DataFrame(values.round(3), columns=SENSORS)


def synthetic_plant(folder: Path) -> Plant:
    """Its fleet knows worn bearings, and has never seen a clog."""
    random = np.random.default_rng(0)
    labels = np.repeat(["good", "worn bearing"], 60)
    shifts = np.array([SHIFTS[label] for label in labels]) * random.uniform(0.3, 1.6, (120, 1))
    sites = [readings(shifts, random).assign(label=labels) for _ in range(3)]
    fleet = latejoin.federate(sites, engine="inprocess", healthy="good", statistics_only=True)
    plant = Plant.create(folder, fleet, time="time", by="pump", synthetic=True)

    times = pd.date_range(end=pd.Timestamp.now().floor("h"), periods=HOURS, freq="h")
    days = np.arange(1 - HOURS, 1) / 24
    pumps = []
    for name, (condition, course) in PUMPS.items():
        extents = np.interp(days, list(course), list(course.values()))
        table = readings(np.outer(extents, SHIFTS[condition]), random)
        pumps.append(table.assign(time=times, pump=name))
    plant.add([pd.concat(pumps, ignore_index=True)])
    plant.label(pd.DataFrame({"start": [times[0]], "end": [times[600]], "condition": ["good"]}))
    while plant.catch_up():
        pass
    clogged = next(one for one in plant.status().machines if one.name == "Cooling pump 1")
    plant.acknowledge(clogged.alarm.id, "The strainer is to be opened on the next shift.")
    return plant


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        server = PageServer(synthetic_plant(Path(scratch, "north")))
        serving = threading.Thread(target=server.run, daemon=True)
        serving.start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 600})
        page.goto(server.address)
        page.screenshot(path=sys.argv[1], full_page=True)
        server.stop()
        serving.join()


if __name__ == "__main__":
    main()
