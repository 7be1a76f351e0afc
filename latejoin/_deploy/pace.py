"""Flower's commands with shorter waits: python -m latejoin._deploy.pace PROGRAM [ARGUMENT ...]

Flower has no setting for the 3 s that an idle SuperNode sleeps, or for the second that it waits
for an array which is still on its way. Together they would be most of a round.
"""

import sys
import time
from importlib.metadata import distribution
from typing import Any

from latejoin._deploy import flower_private as flower

SHORTEST_SECONDS = 0.1  # between two requests to the coordinator
LOCAL_SECONDS = 0.02  # between two looks at a SuperNode's own memory
IDLE_SECONDS = 3  # Flower's sleep before it asks the coordinator again. Its others wait on memory
SHARE_OF_THE_WAIT = 0.1  # so that a long wait is hardly longer, and costs few requests
PLUGIN_LAYERS = ("ControlLicenseMiddleware", "ControlEventLogMiddleware", "FleetEventLogMiddleware")


class Backoff:
    """Stands in for the `time` module. Its sleeps start short, and grow to what was asked."""

    def __init__(self) -> None:
        self._asked, self._slept = 0.0, 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)

    def sleep(self, seconds: float) -> None:
        if seconds != self._asked:  # each of a SuperNode's waits has its own length
            self._asked, self._slept = seconds, 0.0
        shortest = SHORTEST_SECONDS if seconds == IDLE_SECONDS else LOCAL_SECONDS
        pause = min(seconds, shortest + SHARE_OF_THE_WAIT * self._slept)
        self._slept += pause
        time.sleep(pause)


def retry_pulls_sooner() -> None:
    """Flower doubles the wait after each try."""
    for pull in (flower.pull_objects, flower.pull_and_inflate_object_from_tree):
        pull.__kwdefaults__ = {**(pull.__kwdefaults__ or {}), "initial_backoff": SHORTEST_SECONDS}


def skip_plugins() -> None:
    """Each of a SuperLink's layers costs every request time, also with no plugin to call."""
    every = flower.superlink_middleware()
    needed = [layer for layer in every() if layer.cls.__name__ not in PLUGIN_LAYERS]
    every.__globals__[every.__name__] = lambda: needed


def _main() -> None:
    """The command is this installation's, whatever PATH holds."""
    del sys.argv[0]
    command = distribution("flwr").entry_points[sys.argv[0]].load()
    retry_pulls_sooner()
    if sys.argv[0] == "flower-supernode":
        flower.supernode_loop().__globals__["time"] = Backoff()
    elif sys.argv[0] == "flower-superlink":
        skip_plugins()
    command()


if __name__ == "__main__":
    _main()
