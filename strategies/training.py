"""A round of training: any Flower strategy, wrapped in the quorum and the checks of replies.

The wrapped strategy sees plain weights and `num-examples`, from sound replies alone, in the order
of the sites' names. Each network has a strategy of its own, since not every site holds every class.
"""

import logging
import random
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TypeVar, cast

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg, Strategy

from latejoin_core.models.network import Network
from latejoin_core.packing import check
from latejoin_core.session.messages import Introduction, Update
from latejoin_core.session.schedule import Exchange
from strategies import wire
from strategies.roster import Roster
from strategies.state import SessionState
from strategies.step import Step

U = TypeVar("U", bound=Update)


def fedavg() -> Strategy:
    """Flower's own. It waits for no node, because the roster keeps the quorum."""
    return FedAvg(min_train_nodes=0, min_available_nodes=0)


class TrainingStep(Step[U]):
    def __init__(
        self,
        state: SessionState,
        exchange: Exchange,
        roster: Roster,
        strategy: Callable[[], Strategy] = fedavg,
    ) -> None:
        super().__init__(self.prepared(state), exchange, roster)
        self._strategies = {name: strategy() for name in self.networks()}

    @abstractmethod
    def prepared(self, state: SessionState) -> SessionState:
        """With untrained networks, if this is their first round."""

    @abstractmethod
    def networks(self) -> dict[str, Network]:
        """Those in training, by the name of their weights in a message."""

    @abstractmethod
    def examples(self, site: Introduction) -> dict[str, int]:
        """The site's records for each network that it trains."""

    @abstractmethod
    def trained(self, networks: list[Network]) -> SessionState:
        """The state with these in their places."""

    def arrays(self) -> ArrayRecord:
        return ArrayRecord({name: Array(each.parameters) for name, each in self.networks().items()})

    def check(self, reply: U) -> None:
        examples, networks = self.examples(reply.site), self.networks()
        sent = {name: network.widths for name, network in reply.networks().items()}
        asked = {name: networks[name].widths for name in examples}
        check(sent == asked, "its networks have another number or shape")
        check(reply.examples == sum(examples.values()), "its examples do not match its counts")

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        # A strategy waits forever for a node that leaves while it counts, so it gets a fixed list.
        nodes = sorted(grid.get_node_ids())
        listed = cast(Grid, SimpleNamespace(get_node_ids=lambda: nodes))
        with _without_side_effects():
            for name, strategy in self._strategies.items():
                own = ArrayRecord({name: arrays[name]})
                messages = list(strategy.configure_train(server_round, own, config, listed))
        configured = RecordDict({wire.ARRAYS: arrays, "config": config})
        content = wire.request_content(self.request(), configured)
        return self.addressed(content, (message.metadata.dst_node_id for message in messages))

    def combine(self, replies: list[U]) -> SessionState:
        updates: dict[str, list[Message]] = {name: [] for name in self._strategies}
        for node, reply in enumerate(replies):
            examples = self.examples(reply.site)
            for name, network in reply.networks().items():
                arrays = ArrayRecord({name: Array(network.parameters)})
                metrics = MetricRecord({wire.EXAMPLES: examples[name]})
                content = RecordDict({wire.ARRAYS: arrays, wire.METRICS: metrics})
                updates[name].append(Message(content, node, "train"))
        networks = self.networks()
        with _without_side_effects():
            for name, strategy in self._strategies.items():
                combined, _ = strategy.aggregate_train(self.exchange.round, updates[name])
                if combined:  # a network that nobody trained stays as it is
                    parameters = combined[name].numpy().astype(np.float32, copy=False)
                    networks[name] = Network(networks[name].widths, parameters)
        return self.trained(list(networks.values()))


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """Flower's strategies log every call, and draw from the user's global random stream."""

    def important(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO

    logger, drawn = logging.getLogger("flwr"), random.getstate()
    logger.addFilter(important)
    try:
        yield
    finally:
        logger.removeFilter(important)
        random.setstate(drawn)
