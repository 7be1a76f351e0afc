"""A Flower `Grid` that calls a ClientApp directly."""

from collections.abc import Callable, Iterable
from itertools import count
from typing import NoReturn

from flwr.app import Context, Message, Metadata, RecordDict
from flwr.serverapp import Grid
from flwr.supercore.task_identity import TaskIdentity

SERVER_NODE = 1
FIRST_NODE = 100  # clear of the ids that Flower reserves

Client = Callable[[Message, Context], Message | None]  # None: the node never answers


class InProcessGrid(Grid):
    """Nodes are numbered by `partition-id`, as in Flower's simulation runtime."""

    def __init__(self, client: Client, nodes: int) -> None:
        # A strategy can write a message only in a process that a runtime has given an identity.
        TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = 0, 0, SERVER_NODE
        self._client = client
        self._nodes = range(FIRST_NODE, FIRST_NODE + nodes)
        self._states = {node: RecordDict() for node in self._nodes}  # for mods
        self._replies: dict[str, Message] = {}
        self._message_ids = map(str, count())

    def get_node_ids(self) -> list[int]:
        return list(self._nodes)

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        return [self._deliver(message) for message in messages]

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        return [self._replies.pop(key) for key in message_ids if key in self._replies]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        return self.pull_messages(self.push_messages(messages))

    def _deliver(self, message: Message) -> str:
        sent, message_id = message.metadata, next(self._message_ids)
        metadata = Metadata(
            run_id=sent.run_id,
            message_id=message_id,
            src_node_id=sent.src_node_id,
            dst_node_id=sent.dst_node_id,
            reply_to_message_id="",
            group_id=sent.group_id,
            created_at=sent.created_at,
            ttl=float("inf"),  # sites take turns here, so none may pay for another's time
            message_type=sent.message_type,
        )
        place = {"partition-id": self._nodes.index(sent.dst_node_id)}
        state = self._states[sent.dst_node_id]
        context = Context(sent.run_id, sent.dst_node_id, dict(place), state, {})
        received = Message(content=message.content, metadata=metadata)  # type: ignore[call-overload]
        if (reply := self._client(received, context)) is not None:
            self._replies[message_id] = reply
        return message_id

    def _needs_a_runtime(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError("An in-process grid belongs to no Flower run.")

    set_run = create_message = _needs_a_runtime
    run = property(_needs_a_runtime)
