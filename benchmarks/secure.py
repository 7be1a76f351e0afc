"""What secure aggregation costs, beside a plain session on the same records.

python -m benchmarks.secure DATA_FOLDER [SITES ...]
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

import latejoin
from benchmarks.datasets import DATASETS
from latejoin_core.errors import LatejoinWarning
from server.dispatch import Dispatcher

DATA, RECORDS = "plant", 6  # of each class at each site: the less training, the more masks weigh
REPEATS, MANY = 5, 10  # the least time counts, but a session of so many sites runs only once
SESSIONS: dict[str, dict[str, Any]] = {
    "adaptive": {},
    "statistics-only": {"statistics_only": True},
    "paper": {"method": "paper"},
}


class Cost(NamedTuple):
    seconds: float  # of the processor, for the server and all the sites together
    exchanges: int
    megabytes: float  # from one site
    predictions: pd.DataFrame


def cost(sites: list[pd.DataFrame], test: pd.DataFrame, **settings: Any) -> Cost:
    calls, deliver = list[None](), Dispatcher.deliver

    def counted(*arguments: Any) -> Any:
        calls.append(None)
        return deliver(*arguments)

    with mock.patch.object(Dispatcher, "deliver", counted):
        start = time.process_time()
        bundle = latejoin.federate(sites, engine="inprocess", **settings)
        seconds = time.process_time() - start
    received = sum(each.bytes_received for each in bundle.history.rounds)
    return Cost(seconds, len(calls), received / len(sites) / 1e6, bundle.predict(test))


def compare(table: pd.DataFrame, count: int, session: str) -> str:
    place = table.groupby("label").cumcount() // RECORDS
    sites, test = [table[place == site] for site in range(count)], table.sample(500, random_state=0)
    runs = [
        [cost(sites, test, secure=secure, **SESSIONS[session]) for secure in (False, True)]
        for _ in range(REPEATS if count < MANY else 1)
    ]
    plain, secure = (min(each, key=lambda run: run.seconds) for each in zip(*runs, strict=True))
    difference = np.abs(secure.predictions.novelty / plain.predictions.novelty - 1).max()
    cells = (
        count,
        session,
        f"{plain.seconds:.2f} → {secure.seconds:.2f}",
        f"{secure.seconds / plain.seconds:.2f}",
        f"{plain.exchanges} → {secure.exchanges}",
        f"{plain.megabytes:.2f} → {secure.megabytes:.2f}",
        f"{difference:.1%}" if difference else "none",
    )
    return f"| {' | '.join(map(str, cells))} |"


def main(folder: Path, counts: list[int]) -> None:
    warnings.simplefilter("ignore", LatejoinWarning)
    table = DATASETS[DATA](folder).table.sample(frac=1, random_state=0)
    print("| Sites | Session | Seconds | Ratio | Exchanges | MB from a site | Change in novelty |")
    print("|---" * 7 + "|")
    for count in counts:
        for session in SESSIONS if count < MANY else ("adaptive", "statistics-only"):
            print(compare(table, count, session), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(int, sys.argv[2:])) or [3, 50])
