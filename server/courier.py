"""Sending one round's requests and waiting for the replies, but never forever."""

import time
from collections.abc import Callable, Sequence

from flwr.app import Error, Message
from flwr.serverapp import Grid

NODE_UNAVAILABLE = 5  # Flower's error code
SETTLING_SECONDS = 2.0


def wait_until(done: Callable[[], bool], seconds: float) -> None:
    """Poll often at first, since a simulated round takes milliseconds and a real one seconds."""
    start = time.monotonic()
    while not done() and (waited := time.monotonic() - start) < seconds:
        time.sleep(min(0.005 + waited / 20, 0.5, seconds - waited))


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


class Courier:
    """A node that let a deadline pass is still asked, but holds up no round until it is heard."""

    def __init__(self, grid: Grid, quorum: int, deadline: float) -> None:
        self._grid, self._quorum, self._deadline = grid, quorum, deadline
        self._overdue: dict[str, int] = {}  # unanswered message id → node

    def deliver(self, requests: Sequence[Message]) -> list[Message]:
        """One reply for each request: the node's own, or an error that says why there is none."""
        pending = {
            message_id: request
            for request in requests
            for message_id in self._grid.push_messages([request])
        }
        replies: list[Message] = []

        def complete() -> bool:
            asked = [*pending, *self._overdue]
            for reply in self._grid.pull_messages(asked) if asked else ():
                self._receive(reply, pending, replies)
            awaited = {request.metadata.dst_node_id for request in pending.values()}
            answered = sum(not reply.has_error() for reply in replies)
            return not pending or (
                awaited <= {*self._overdue.values()} and answered >= self._quorum
            )

        wait_until(complete, self._deadline)
        for message_id, request in pending.items():
            self._overdue[message_id] = request.metadata.dst_node_id
            replies.append(_failure(request, f"no reply within {self._deadline:g} s"))
        return replies

    def _receive(self, reply: Message, pending: dict[str, Message], replies: list[Message]) -> None:
        request = pending.pop(reply.metadata.reply_to_message_id, None)
        sender = reply.metadata.src_node_id
        if not reply.has_error():
            self._overdue = {key: node for key, node in self._overdue.items() if node != sender}
        if request is None:
            return
        if reply.has_error():  # Flower itself may have sent it, so address it from the node
            gone = reply.error.code == NODE_UNAVAILABLE
            reply = _failure(request, "no reply" if gone else str(reply.error.reason)[:400])
        elif sender != request.metadata.dst_node_id:
            reply = _failure(request, "its reply was dropped: another node sent it")
        replies.append(reply)


def _failure(request: Message, reason: str) -> Message:
    request.metadata.created_at = time.time()  # Flower refuses to answer an expired message
    return Message(Error(NODE_UNAVAILABLE, reason), reply_to=request)
