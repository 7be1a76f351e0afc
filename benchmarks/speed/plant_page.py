"""The page of a plant with 100 machines and five million synthetic records, asked over HTTP."""

import html
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.speed import measuring
from benchmarks.speed.measuring import Row, seconds_of
from benchmarks.speed.plant_folder import FAULTS, HEALTHY, ONSET, START, filled
from latejoin._plant.plant import Plant

REPEATS = 11
READING = 0.5  # seconds before each click, in which the page takes up its work in the background
PAGE_AIM = 0.3  # seconds
ANSWER_AIM = 1.0


def five_million(folder: Path) -> Iterator[Row]:
    yield from rows(filled(folder))


def rows(north: Plant) -> Iterator[Row]:
    alarms = [one for one in north.status().alarms if one.open and one.machine in FAULTS]
    screens = {
        "The first screen": ("/", {}),
        "The first screen, over all time": ("/", {"last": "all"}),
        "A machine": ("/machine", {"name": "pump 3"}),
        "A machine, over all time": ("/machine", {"name": "pump 3", "last": "all"}),
        "The alarms": ("/alarms", {}),
        "An alarm": ("/alarm", {"id": alarms[0].id}),
        "A question": ("/questions", {}),
        "The history": ("/history", {}),
    }
    with _served(north.folder) as client:
        client.get("/questions")  # the first one waits for its imports
        for work, (path, query) in screens.items():
            yield _row(work, [partial(client.get, path, params=query)] * REPEATS, PAGE_AIM)

        closings = [partial(_close, client, north, one.machine) for one in alarms]
        yield _row("Closing an alarm, up to the next screen", closings, ANSWER_AIM)
        client.get("/questions")
        answers = (_answering(client) for _ in range(REPEATS))
        yield _row("An answer, up to the next question", answers, ANSWER_AIM)
        again = [partial(client.get, "/")] * REPEATS
        yield _row("The first screen, while older records are judged again", again, PAGE_AIM)


@contextmanager
def _served(folder: Path) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "latejoin", "plant", "serve", str(folder)]
    with subprocess.Popen(command, cwd=measuring.ROOT, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        try:
            origin, key = server.stdout.readline().strip().split("/?key=")
            with httpx.Client(
                base_url=origin,
                params={"key": key},
                follow_redirects=True,
                timeout=120,
                trust_env=False,
                event_hooks={"response": [_check]},
            ) as client:
                yield client
        finally:
            server.terminate()


def _check(response: httpx.Response) -> None:
    if response.is_error:
        raise SystemExit(f"{response.url.path} answered with status {response.status_code}.")


def _close(client: httpx.Client, north: Plant, machine: str) -> None:
    alarm = north.alarms(machine)[0]  # each finding may give the other alarms new names
    client.post("/alarm", data={"act": "close", "alarm": alarm.id, "typed": f"{FAULTS[machine]}!"})


def _answering(client: httpx.Client) -> Callable[[], object]:
    """Read the question on the screen, and make its true answer ready to be sent."""
    more = {"more": 1}
    screen = html.unescape(client.get("/questions", params=more).text)
    ((machine, when),) = re.findall(r"<title>What was (.*)'s condition at \w+ (.*)\?", screen)
    question = re.findall(r'name="question" value="(.*?)"', screen)[0]
    is_late = pd.Timestamp(when) >= START + pd.Timedelta(minutes=ONSET)
    truth = FAULTS.get(machine, HEALTHY) if is_late else HEALTHY
    form = {"act": "answer", "question": question, "typed": f"{truth}!"}
    return partial(client.post, "/questions", params=more, data=form)


def _row(work: str, turns: Iterable[Callable[[], object]], aim: float) -> Row:
    seconds = []
    for turn in turns:
        time.sleep(READING)
        seconds.append(seconds_of(turn))
    median = statistics.median(seconds)
    took = f"{median:.2f} s, and {max(seconds):.2f} s at most"
    return Row(work, took, f"the aim, {aim:g} s", f"{median / aim:.2f} times")
