"""`close`: tell the sites that they may shut down."""

from collections.abc import Iterable

from flwr.app import Message, MetricRecord

from latejoin_core.session.messages import Reply
from strategies.state import SessionState
from strategies.step import Step


class CloseStep(Step[Reply]):
    reply_type = Reply

    def combine(self, replies: list[Reply]) -> SessionState:
        return self.state

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[None, MetricRecord]:
        """The model is final by now, so no quorum applies."""
        self.hear(replies)
        return None, MetricRecord({"sites": len(self.answered)})
