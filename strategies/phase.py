"""What the strategies of all phases share."""

import time
from abc import abstractmethod
from collections.abc import Iterable
from logging import INFO

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, Metadata, MetricRecord, RecordDict
from flwr.common import log
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from latejoin_core.models.model import Model
from latejoin_core.session.messages import Reply, Request
from latejoin_core.session.schedule import Exchange
from strategies import wire
from strategies.roster import Roster

SERVER_NODE = 1


class PhaseStrategy(Strategy):
    """A Flower strategy whose arrays are the model so far, and whose rounds are one phase's.

    A subclass says what the sites are sent, which replies are sound, and how they add up.
    """

    def __init__(self, roster: Roster, exchanges: list[Exchange]) -> None:
        self.roster = roster
        self._exchanges = exchanges

    def prepare(self, model: Model, exchange: Exchange) -> Model:
        """The model that this round starts from."""
        return model

    def shared(self, model: Model) -> Model:
        """The part of it that the sites need."""
        return model

    @abstractmethod
    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        """Raise ValueError unless the reply has the parts and shapes that were asked for."""

    @abstractmethod
    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        """The model after this round, from sound replies in the order of their sites' names."""

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        exchange = self._exchanges[server_round - 1]
        self._model = self.prepare(wire.unpack(Model, arrays), exchange)
        request = wire.content(Request(exchange, self.shared(self._model)))
        lifetime = self._model.settings.round_timeout
        return [_message(request, node, lifetime) for node in sorted(grid.get_node_ids())]

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        model, exchange = self._model, self._exchanges[server_round - 1]
        sound = self.roster.admit(
            exchange, replies, lambda reply: self.examine(model, exchange, reply)
        )
        model = self.aggregate(model, exchange, sound)
        self.roster.note_latecomers(model.classes, sound)
        return wire.pack(model), MetricRecord({"sites": len(sound)})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """No evaluation rounds: in deployment each would cost as much as a round of training."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        log(INFO, "%s: quorum %d of %d", type(self).__name__, self.roster.quorum, self.roster.size)


def _message(content: RecordDict, node: int, lifetime: float) -> Message:
    try:
        return Message(content, dst_node_id=node, message_type="train", ttl=lifetime)
    except RuntimeError:  # outside Flower's runtimes there is no task identity to fill in
        metadata = Metadata(0, "", SERVER_NODE, node, "", "", time.time(), lifetime, "train")
        return Message(content, metadata=metadata)  # type: ignore[call-overload]


def class_counts(model: Model, replies: Iterable[Reply]) -> np.ndarray:
    """Records of each of the model's classes at each site, (sites, classes)."""
    return np.array([reply.site.counts(model.classes) for reply in replies], dtype=np.int64)
