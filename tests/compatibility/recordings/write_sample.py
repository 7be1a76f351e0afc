"""python write_sample.py, with release 0.2.0 installed. It wrote the files beside this one."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import latejoin

WINDOW = 128
# Release 0.2.0 took the second for 1,020 Hz, and found no rate in the third.
CLOCKS = {"round": ("time", 1 / 1000), "rounded": ("time", 1 / 1024), "unread": ("millis", 2)}


def write_recordings(folder, clock, seed):
    """Synthetic tones in two channels, in a folder for each pitch."""
    (column, step), at = CLOCKS[clock], np.arange(4 * WINDOW)
    for label, pitch in (("low", 0.3), ("high", 1.7)):
        (folder / label).mkdir(parents=True)
        for take in range(3):
            noise = np.sin(np.outer([1, 2], at + 1000 * (3 * seed + take)) ** 1.5)
            x, y = (np.sin(pitch * at) + 0.3 * noise).round(5)
            samples = pd.DataFrame({column: at * step, "x": x, "y": y})
            samples.to_csv(folder / label / f"{take}.csv", index=False)
    return folder


if __name__ == "__main__":
    here = Path(__file__).parent
    for clock in CLOCKS:
        with tempfile.TemporaryDirectory() as scratch:
            site, later = (
                latejoin.features(write_recordings(Path(scratch, str(seed)), clock, seed), WINDOW)
                for seed in (0, 1)
            )
        bundle = latejoin.federate([site], engine="inprocess", statistics_only=True)
        bundle.save(here / f"{clock}.bundle")
        bundle.predict(later).to_csv(here / f"{clock}-predictions.csv", index=False)
        if clock == "round":
            later.to_csv(here / "round-features.csv", index=False, float_format="%.10g")
