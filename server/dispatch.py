"""Sending one round's requests and waiting for the replies, but never forever."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest

from flwr.app import Error, Message
from flwr.serverapp import Grid

from strategies.envelope import ENVELOPE, enclosed, opened

MESSAGE_UNAVAILABLE, REPLY_UNAVAILABLE, NODE_UNAVAILABLE = 3, 4, 5  # Flower's error codes
SETTLING_SECONDS = 2.0  # with no new node, after which all are taken to have come
REMOTE_PAUSE_SECONDS = (
    0.1  # between pulls. More of them would only keep the SuperLink from its work
)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        """Seconds."""
        return self._end - time.monotonic()


def wait_until(done: Callable[[], bool], seconds: float, pause: float = 0.005) -> None:
    """Poll often at first, since a simulated round takes milliseconds and a real one seconds."""
    start = time.monotonic()
    while not done() and (waited := time.monotonic() - start) < seconds:
        time.sleep(min(pause + waited / 20, 0.5, seconds - waited))


def wait_for_nodes(grid: Grid, expected: int | None, at_least: int, seconds: float) -> int:
    """Wait for the expected number of nodes or, if none is known, until no more arrive."""
    count, changed = 0, time.monotonic()

    def complete() -> bool:
        nonlocal count, changed
        if (now := len(list(grid.get_node_ids()))) != count:
            count, changed = now, time.monotonic()
        if expected:
            return count >= expected
        return count >= at_least and time.monotonic() - changed >= SETTLING_SECONDS

    wait_until(complete, seconds)
    return count


def registered_names(grid: Grid) -> dict[int, str]:
    """The name that each connected node's key was registered under. Simulated nodes have none."""
    return {node.node_id: node.name for node in grid.get_nodes() if node.name}


class Dispatcher:
    """A node that let a deadline pass is still asked, but holds up no round until it is heard.

    Only `at_once` requests are out at a time, so that replies cannot pile up. The deadline runs
    from the latest of them.
    """

    def __init__(self, grid: Grid, deadline: float, at_once: int, remote: bool = False) -> None:
        """`remote` nodes are reached through a SuperLink, where every request is costly."""
        self._grid = grid
        self._deadline = deadline
        self._at_once = at_once
        self._remote = remote
        self._too_late = f"no reply within {deadline:g} s"
        self._overdue: set[int] = set()  # nodes
        self._unanswered: set[str] = set()  # ids of earlier rounds' requests

    def wait_again_for(self, nodes: Iterable[int]) -> None:
        self._overdue -= set(nodes)

    def deliver(self, requests: Sequence[Message], needed: int) -> Iterator[Message]:
        """One reply for each request, as it comes: the node's own, or an error that says why not.

        Until `needed` have answered, an overdue node is waited for too.
        """
        # A node that went offline since comes back as a fresh process, with a clean record.
        self._overdue &= {request.metadata.dst_node_id for request in requests}
        unsent = deque(requests)
        lacking = needed
        due = 0.0
        pending: dict[str, Message] = {}
        replies: list[Message] = []

        def awaited() -> int:
            return sum(each.metadata.dst_node_id not in self._overdue for each in pending.values())

        def moved_on() -> bool:
            asked = [*pending, *self._unanswered]
            for reply in self._grid.pull_messages(asked) if asked else ():
                self._receive(reply, pending, replies)
            return bool(replies) or (not awaited() and lacking <= 0)

        if self._remote:
            _enclose(requests)
        while unsent or pending:
            while unsent and (room := self._at_once - awaited()) > 0:
                together = min(room, len(unsent)) if self._remote else 1
                self._send([unsent.popleft() for _ in range(together)], pending, replies)
                due = time.monotonic() + self._deadline
            # A pull takes longer the more replies it looks for.
            pause = max(0.002 * len(pending), REMOTE_PAUSE_SECONDS if self._remote else 0)
            wait_until(moved_on, due - time.monotonic(), pause)
            if not replies:
                moved_on()  # the last pull may have hung on a broken upload while others came
                self._give_up(pending, unsent, replies)
            lacking -= sum(not reply.has_error() for reply in replies)
            yield from replies
            replies.clear()

    def _send(
        self, requests: list[Message], pending: dict[str, Message], replies: list[Message]
    ) -> None:
        for request, message_id in zip_longest(requests, self._grid.push_messages(requests)):
            if message_id:
                pending[message_id] = request
            else:  # Flower takes no message for a node that has just been removed
                replies.append(_failure(request, "no reply"))

    def _give_up(
        self, pending: dict[str, Message], unsent: deque[Message], replies: list[Message]
    ) -> None:
        """If requests are still unsent, all that were out have hung, and so would they."""
        self._overdue |= {request.metadata.dst_node_id for request in pending.values()}
        self._unanswered |= pending.keys()
        replies += (_failure(request, self._too_late) for request in [*pending.values(), *unsent])
        pending.clear()
        unsent.clear()

    def _receive(self, reply: Message, pending: dict[str, Message], replies: list[Message]) -> None:
        request = pending.pop(reply.metadata.reply_to_message_id, None)
        sender = reply.metadata.src_node_id
        self._unanswered.discard(reply.metadata.reply_to_message_id)
        if not reply.has_error():
            self._overdue.discard(sender)
        if request is None:
            return
        if reply.has_error():  # Flower itself may have sent it, so address it from the node
            reply = _failure(request, _reason(reply.error))
        elif sender != request.metadata.dst_node_id:
            reply = _failure(request, "its reply was dropped: another node sent it")
        elif ENVELOPE in reply.content:
            try:
                reply.content = opened(reply.content)
            except ValueError as error:
                reply = _failure(request, f"its reply was dropped: {error}")
        replies.append(reply)


def _enclose(requests: Sequence[Message]) -> None:
    """Most requests share one content, and then share its envelope too."""
    contents = {id(request.content): request.content for request in requests}
    envelopes = {key: enclosed(content) for key, content in contents.items()}
    for request in requests:
        request.content = envelopes[id(request.content)]


def _reason(error: Error) -> str:
    lost = error.code in (MESSAGE_UNAVAILABLE, REPLY_UNAVAILABLE, NODE_UNAVAILABLE)
    return "no reply" if lost else str(error.reason)[:400]


def _failure(request: Message, reason: str) -> Message:
    request.metadata.created_at = time.time()  # Flower refuses to answer an expired message
    return Message(Error(NODE_UNAVAILABLE, reason), reply_to=request)
