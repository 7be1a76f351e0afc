"""The raw ONNX model against `predict` and against real time, and a long recording's memory.

python -m benchmarks.raw_signals FOLDER, where FOLDER holds the three archives of docs/tables.md.
"""

import subprocess
import sys
import time
import timeit
import warnings
import wave
import zipfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import pandas as pd

import latejoin
from benchmarks import machines
from benchmarks.recordings import ARCHIVES

PEAK_MEMORY = """
import resource, sys, latejoin
latejoin.features(sys.argv[1], int(sys.argv[2]) or None)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def windows_of(path: Path, files: list[str], window: int) -> np.ndarray:
    """Read without latejoin, as a program on the line would."""
    windows = []
    with zipfile.ZipFile(path) as archive:
        for file in files:
            has_header = archive.read(file)[:1].isalpha()
            samples = pd.read_csv(archive.open(file), header=0 if has_header else None).to_numpy()
            count = len(samples) // window
            windows.append(samples[: count * window].reshape(count, window, -1))
    return np.concatenate(windows).astype(np.float32)


def raw_models(folder: Path, spare: Path) -> None:
    speeds = "Times real time: one window a call | 16 a call"
    print(f"\n| Archive | Same verdict | Novelty differs by | {speeds} |\n{'|---' * 5}|")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name, (window, rate, label_from, _) in ARCHIVES.items():
        path = folder / f"{name}.zip"
        table = latejoin.features(path, window, rate, label_from=label_from)
        bundle = latejoin.federate([table], engine="inprocess")
        latejoin.export(bundle, spare / "raw.onnx", raw=True)
        session = onnxruntime.InferenceSession(spare / "raw.onnx", options)
        signal, ours = windows_of(path, list(table.file.unique()), window), bundle.predict(path)
        outputs = ["prediction", "unfamiliar", "novelty"]
        prediction, unfamiliar, novelty = session.run(outputs, {"signal": signal})
        same = (prediction == ours.prediction) & (unfamiliar == ours.unfamiliar)
        speeds = " | ".join(
            f"{size * window / rate / seconds(session, signal[:size]):,.0f}" for size in (1, 16)
        )
        error = np.abs(novelty / ours.novelty - 1).max()
        print(f"| {name} | {same.sum()} of {len(same)} | {error:.0e} | {speeds} |", flush=True)


def raw_lines(folder: Path, spare: Path) -> None:
    """A further row of that table. Each recording gets a model of its own speed, lines and rate."""
    every = machines.recordings(folder)
    sites = machines.tables(every, machines.by_lines)
    bundle = latejoin.federate(sites, healthy="good", engine="inprocess")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    same, errors = list[bool](), list[float]()
    for one in sorted(every, key=lambda one: one.rate):
        signal = one.samples.reshape(-1, one.rate, 1).astype(np.float32)
        with latejoin.table_options(window="1s", rate=one.rate, speed=one.speed, lines=one.lines):
            latejoin.export(bundle, spare / "raw.onnx", raw=True)
            ours = bundle.predict(signal)
        session = onnxruntime.InferenceSession(spare / "raw.onnx", options)
        outputs = ["prediction", "unfamiliar", "novelty"]
        prediction, unfamiliar, novelty = session.run(outputs, {"signal": signal})
        same.extend((prediction == ours.prediction) & (unfamiliar == ours.unfamiliar))
        errors.extend(np.abs(novelty / ours.novelty - 1))
    batches = (np.repeat(signal[:1], size, axis=0) for size in (1, 16))
    speeds = " | ".join(f"{len(batch) / seconds(session, batch, 5):,.0f}" for batch in batches)
    print(f"| bearing_machines | {sum(same)} of {len(same)} | {max(errors):.0e} | {speeds} |")


def seconds(session: onnxruntime.InferenceSession, signal: np.ndarray, turns: int = 200) -> float:
    """Processor time for one call, in the quickest turn of five calls."""
    call = partial(session.run, None, {"signal": signal})
    return min(timeit.repeat(call, timer=time.process_time, number=5, repeat=turns)) / 5


def long_recordings(spare: Path) -> None:
    print("| Synthetic noise as 16-bit WAV | Window | Peak memory |\n|---|---|---|")
    random, path = np.random.default_rng(0), spare / "long.wav"
    for megabytes, window in ((32, 0), (1000, 8192)):
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, 48_000, 0, "NONE", ""))
            for _ in range(megabytes):
                file.writeframes(random.integers(-9000, 9000, 500_000, np.int16).tobytes())
        command = [sys.executable, "-c", PEAK_MEMORY, str(path), str(window)]
        peak = int(subprocess.run(command, capture_output=True, check=True).stdout)
        print(f"| {megabytes:,} MB | {window or 'none'} | {peak / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as spare:
        long_recordings(Path(spare))  # first, since a child's peak starts from its parent's
        raw_models(Path(sys.argv[1]), Path(spare))
        raw_lines(Path(sys.argv[1]), Path(spare))
