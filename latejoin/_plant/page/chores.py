"""What the page does between requests: the inbox, older verdicts, and the next question."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from latejoin._plant.plant import Plant
from latejoin_core.errors import LatejoinError

PAUSE = 1.0  # seconds between two looks at the inbox
# SQLite keeps no queue of writers. One that waits looks again every 0.1 s, so without a longer lull
# between two chores, neither an answer nor a scheduler's `add` would get its turn.
LULL = 0.15
LONGEST_WAIT = 10.0  # for a lull, so that a page in constant use still takes in its inbox


class Chores:
    def __init__(self, plant: Plant, inbox: Path | None) -> None:
        self.inbox = inbox
        self.trouble = ""  # why the last round failed, for every screen to show
        self.is_catching_up = False
        self._plant = plant
        self._woken = threading.Event()
        self._is_stopped = False
        self._prepared_at = 0  # the step after which the next question was last worked out
        self._requests = 0  # that are being answered
        self._busy_at = -math.inf

    def run(self) -> None:
        while not self._is_stopped:
            self._woken.clear()
            self.do_round()
            if self.trouble or not self.is_catching_up:
                self._woken.wait(PAUSE)

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """No chore begins meanwhile. Only the server's own thread enters this."""
        self._requests += 1
        try:
            yield
        finally:
            self._busy_at = time.monotonic()
            self._requests -= 1

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._is_stopped = True
        self.wake()

    def do_round(self) -> None:
        """One chore's failure does not hold up the others."""
        troubles = []
        for chore in (self._take_in, self._catch_up, self._prepare_question):
            self._wait_for_a_lull()
            try:
                chore()
            except LatejoinError as error:
                troubles.append(str(error))
            except Exception:
                if not self.trouble:
                    logging.getLogger(__name__).exception("The page met a fault.")
                troubles.append("latejoin met a fault of its own. Its terminal has the details.")
        self.trouble = " ".join(dict.fromkeys(troubles))

    def _wait_for_a_lull(self) -> None:
        deadline = time.monotonic() + LONGEST_WAIT
        while self._requests or time.monotonic() < self._busy_at + LULL:
            if time.monotonic() > deadline:
                return
            time.sleep(LULL / 5)

    def _take_in(self) -> None:
        if self.inbox:
            self._plant.take_in(self.inbox)

    def _catch_up(self) -> None:
        self.is_catching_up = self._plant.catch_up()
        if self.is_catching_up:
            self._busy_at = time.monotonic()

    def _prepare_question(self) -> None:
        """The plant remembers the work, so the screen of questions then comes at once."""
        (newest,) = self._plant.history(1)
        if newest.id != self._prepared_at:
            self._prepared_at = newest.id
            self._plant.review()
