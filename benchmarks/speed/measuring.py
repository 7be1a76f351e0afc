"""Timing whole processes and calls."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from latejoin_core.session.processes import end_session, quiet_environment

ROOT = Path(__file__).parents[2]

# A forked child starts with its parent's peak memory, so a small process stands in between.
_METER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
seconds, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
print(f"\\n{seconds} {processor} {usage.ru_maxrss}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    baseline: str
    ratio: str


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    gigabytes: float  # the peak of the largest single process
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def python(folder: Path, *arguments: object, statuses: tuple[int, ...] = (0,)) -> Cost:
    """Run a fresh interpreter in the folder, and end whatever it leaves behind."""
    environment = quiet_environment(folder / "home") | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", _METER, sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=out, stderr=err, start_new_session=True
        )
        try:
            process.wait()
        finally:
            end_session(process.pid)
        out.seek(0), err.seek(0)
        output, errors = out.read(), err.read()
    if process.returncode not in statuses:
        raise SystemExit(f"{arguments} failed:{os.linesep}{errors}")
    seconds, processor, peak = map(float, errors.split()[-3:])
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return Cost(seconds, processor, gigabytes, output)


def latejoin(folder: Path, *arguments: object) -> Cost:
    return python(folder, "-m", "latejoin", *arguments)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def processor_seconds(work: Callable[[], object], calls: int = 1) -> float:
    """Of one call."""
    return timeit.timeit(work, timer=time.process_time, number=calls) / calls


def side_by_side(repeats: int, *timings: Callable[[], float]) -> list[float]:
    """The median of each timing. They take turns, so that a busy spell hits all alike."""
    rounds = [[timing() for timing in timings] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def compared(
    repeats: int, work: str, ours: Callable[[], Cost], name: str, baseline: Callable[[], Cost]
) -> Row:
    """Two whole processes in turns. Processor time shows what a second core or a busy one hides."""
    turns = [(ours(), baseline()) for _ in range(repeats)]
    sides = list(zip(*turns, strict=True))
    seconds = [statistics.median(cost.seconds for cost in side) for side in sides]
    processor = [statistics.median(cost.processor_seconds for cost in side) for side in sides]
    return Row(
        work,
        f"{seconds[0]:.2f} s",
        f"{name}, {seconds[1]:.2f} s",
        f"{seconds[0] / seconds[1]:.2f} times, {processor[0] / processor[1]:.2f} in processor time",
    )
