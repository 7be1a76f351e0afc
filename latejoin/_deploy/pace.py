"""Flower's commands with shorter waits: python -m latejoin._deploy.pace PROGRAM [ARGUMENT ...]

Flower has no setting for the 3 s that an idle SuperNode sleeps, or for the second that it waits
for an array which is still on its way. Together they would be most of a round.
"""

import sys
import time
from importlib.metadata import distribution
from typing import Any

from latejoin._deploy import flower_private as flower

SHORTEST_SECONDS = 0.1
SHARE_OF_THE_WAIT = 0.1  # so that a long wait is hardly longer, and costs few requests


class Backoff:
    """Stands in for the `time` module. Its sleeps start short, and grow to what was asked."""

    def __init__(self) -> None:
        self._asked, self._slept = 0.0, 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)

    def sleep(self, seconds: float) -> None:
        if seconds != self._asked:  # each of a SuperNode's waits has its own length
            self._asked, self._slept = seconds, 0.0
        pause = min(seconds, SHORTEST_SECONDS + SHARE_OF_THE_WAIT * self._slept)
        self._slept += pause
        time.sleep(pause)


def retry_pulls_sooner() -> None:
    """Flower doubles the wait after each try."""
    for pull in (flower.pull_objects, flower.pull_and_inflate_object_from_tree):
        pull.__kwdefaults__ = {**(pull.__kwdefaults__ or {}), "initial_backoff": SHORTEST_SECONDS}


def _main() -> None:
    """The command is this installation's, whatever PATH holds."""
    del sys.argv[0]
    command = distribution("flwr").entry_points[sys.argv[0]].load()
    retry_pulls_sooner()
    if sys.argv[0] == "flower-supernode":
        flower.start_client_internal.__globals__["time"] = Backoff()
    command()


if __name__ == "__main__":
    _main()
