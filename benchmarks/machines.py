"""Naming a bearing's fault on a rig that the federation has not met, and how fast that is.

python -m benchmarks.machines FOLDER, where FOLDER holds bearing_machines.zip of docs/tables.md.
"""

import sys
import time
import timeit
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import fft, ndimage
from scipy.io import wavfile

import latejoin
from benchmarks.pages import markdown

LOWEST_RATE = 12_000


@dataclass(frozen=True)
class Recording:
    file: str
    rig: str
    label: str
    samples: np.ndarray
    rate: int
    speed: float
    lines: dict[str, float]


Extractor = Callable[[Recording], pd.DataFrame]


def recordings(folder: Path) -> list[Recording]:
    found = []
    with zipfile.ZipFile(folder / "bearing_machines.zip") as archive:
        for row in pd.read_csv(archive.open("index.csv")).to_dict("records"):
            rate, samples = wavfile.read(archive.open(row["file"]))
            lines = {name: row[name] for name in ("outer", "inner")}
            names = row["file"], row["machine"], row["label"]
            found.append(Recording(*names, samples / 2**15, rate, row["rpm"], lines))
    return found


def by_lines(one: Recording, window: str = "1s", misstated: float = 0) -> pd.DataFrame:
    speed = one.speed * (1 + misstated)
    return latejoin.features(one.samples, window, one.rate, speed=speed, lines=one.lines)


def by_channel(one: Recording) -> pd.DataFrame:
    return latejoin.features(one.samples, "1s", one.rate, resample=LOWEST_RATE)


def in_noise(one: Recording) -> pd.DataFrame:
    """The noise has the recording's own power in every band, so that no band is spared."""
    lines = fft.rfft(one.samples - one.samples.mean())
    smooth = ndimage.uniform_filter1d(np.abs(lines) ** 2, 400).clip(0)
    random = np.random.default_rng(list(one.file.encode()))
    noise = fft.irfft(np.sqrt(smooth) * np.exp(2j * np.pi * random.random(len(lines))))
    return by_lines(replace(one, samples=one.samples + noise))


# How the federation's rigs are read, and how the one that is left out is.
TRIALS: dict[str, tuple[Extractor, Extractor]] = {
    "Fault lines": (by_lines, by_lines),
    "Its speed is stated 6% too high": (by_lines, partial(by_lines, misstated=0.06)),
    "Its speed is stated 6% too low": (by_lines, partial(by_lines, misstated=-0.06)),
    "Its windows last 0.5 s": (by_lines, partial(by_lines, window="0.5s")),
    "It has synthetic noise as strong as its signal": (by_lines, in_noise),
    "No lines, at one rate": (by_channel, by_channel),
}


def tables(every: list[Recording], extract: Extractor) -> dict[str, pd.DataFrame]:
    each = [extract(one).assign(rig=one.rig, label=one.label, file=one.file) for one in every]
    return {str(rig): own.drop(columns="rig") for rig, own in pd.concat(each).groupby("rig")}


def trial(fleet: dict[str, pd.DataFrame], late: dict[str, pd.DataFrame]) -> dict[str, float]:
    """Each rig's mean share of a class that is named rightly, and the means over the rigs."""
    named, unfamiliar = {}, []
    for rig, table in late.items():
        others = {name: own for name, own in fleet.items() if name != rig}
        base = latejoin.federate(others, healthy="good", engine="inprocess", statistics_only=True)
        verdicts = base.predict(table.drop(columns="label"))
        truth = table.label.to_numpy(str)
        is_right = pd.Series(verdicts.prediction.to_numpy(str) == truth)
        named[rig] = float(is_right.groupby(truth).mean().mean())
        unfamiliar.append(verdicts.unfamiliar.mean())
    return named | {"Named": float(np.mean([*named.values()])), "Unfamiliar": np.mean(unfamiliar)}


def times_real_time(every: list[Recording], extract: Extractor) -> float:
    """In processor time, and in the quickest of five turns."""
    call = partial(timeit.timeit, lambda: [*map(extract, every)], timer=time.process_time, number=1)
    return sum(len(one.samples) / one.rate for one in every) / min(call() for _ in range(5))


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    every = recordings(folder)
    rows = {name: trial(*(tables(every, one) for one in pair)) for name, pair in TRIALS.items()}
    cells = pd.DataFrame(rows).T.map("{:.2f}".format)
    print(markdown(cells.rename_axis("The rig that is left out").reset_index()), end="\n\n")
    fastest = [one for one in every if one.rate == 51_200]
    extractors: dict[str, Extractor] = {
        "fault lines": by_lines,
        "a channel's features": lambda one: latejoin.features(one.samples, "1s", one.rate),
        f"those at {LOWEST_RATE:,} Hz": by_channel,
    }
    for name, extract in extractors.items():
        print(f"At 51,200 Hz, {name}: {times_real_time(fastest, extract):.0f} times real time")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
