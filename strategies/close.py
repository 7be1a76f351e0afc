"""`close`: tell the sites that they may shut down."""

from collections.abc import Iterable

from flwr.app import ArrayRecord, Message, MetricRecord

from latejoin_core.models.model import Model, empty_model
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from strategies import wire
from strategies.phase import PhaseStrategy


class CloseStrategy(PhaseStrategy):
    def shared(self, model: Model) -> Model:
        return empty_model(model.settings)

    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        """A farewell carries nothing to check."""

    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        return model

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        """The model is final by now, so no quorum applies."""
        closed = sum(not reply.has_error() for reply in replies)
        return wire.pack(self._model), MetricRecord({"sites": closed})
