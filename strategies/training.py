"""A round of training: any Flower strategy, wrapped in the quorum and the checks of replies.

The wrapped strategy sees plain weights and `num-examples`, from sound replies alone, in the order
of the sites' names. Each network has a strategy of its own, since not every site holds every class.
Under exact or secure sums, a strategy that starts from the updates' mean is given just that.
"""

import logging
import random
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid

from latejoin_core.errors import FederationError
from latejoin_core.models.network import Network
from latejoin_core.packing import check
from latejoin_core.randomness import stream
from latejoin_core.session.messages import (
    NETWORK,
    Introduction,
    TrainingRequest,
    Update,
    class_counts,
)
from latejoin_core.session.schedule import Exchange, rounds_by_phase
from latejoin_core.session.sums import check_addends
from strategies import wire
from strategies.catalogue import Strategies
from strategies.cautions import cautions
from strategies.roster import Roster
from strategies.state import SessionState
from strategies.summing import SummingStep, Totals

U = TypeVar("U", bound=Update)

FIRST_SITE = 100  # a strategy's number for the first site by name; Flower reserves the lowest ids
PATIENCE = 1.5  # seconds: Flower's strategies look for more nodes once a second, for ever


class TrainingStep(SummingStep[U]):
    def __init__(
        self, state: SessionState, exchange: Exchange, roster: Roster, strategies: Strategies
    ) -> None:
        super().__init__(self.prepared(state), exchange, roster)
        self._strategies = strategies.of(self.networks())
        self._take_the_mean, self._noisy = strategies.take_the_mean, strategies.noisy
        self._numbers: dict[str, int] = {}  # of the sites, as the strategies know them

    @abstractmethod
    def prepared(self, state: SessionState) -> SessionState:
        """With untrained networks, if this is their first round."""

    @abstractmethod
    def trained(self, networks: list[Network]) -> SessionState:
        """The state with these in their places."""

    @abstractmethod
    def request(self) -> TrainingRequest: ...

    def networks(self) -> dict[str, Network]:
        """Those in training, by the name of their weights in a message."""
        return self.request().networks()

    def arrays(self) -> ArrayRecord:
        return ArrayRecord({name: Array(each.parameters) for name, each in self.networks().items()})

    def check(self, reply: U) -> None:
        examples, networks = reply.records_behind(reply.site, self.state.classes), self.networks()
        sent = {name: network.widths for name, network in reply.networks().items()}
        asked = {name: networks[name].widths for name in examples}
        check(sent == asked, "its networks have another number or shape")
        check(reply.examples == sum(examples.values()), "its examples do not match its counts")

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        nodes, roster = list(grid.get_node_ids()), self.roster
        available = roster.available(nodes)
        self._numbers = {name: FIRST_SITE + place for place, name in enumerate(available)}
        for name, strategy in self._strategies.items():
            with self._sealed("configure"):  # the same draw for each network
                own, fixed = ArrayRecord({name: arrays[name]}), _FixedNodes(self._numbers.values())
                sent = list(strategy.configure_train(server_round, own, config, cast(Grid, fixed)))
        self._excuse(available, sent)
        for options in sent[0].content.config_records.values() if sent else ():
            config = options
        mu, norm = (cast(float, config.get(key, 0.0)) for key in ("proximal-mu", "clipping_norm"))
        request = replace(self.request(), proximal_mu=mu, clipping_norm=norm)
        configured = RecordDict({wire.ARRAYS: arrays, wire.CONFIG: config})
        self.content = wire.request_content(request, configured)
        return self.requests(nodes)

    def _excuse(self, available: Sequence[str], sent: Sequence[Message]) -> None:
        """Those whom the strategy passes over, then those whom `dropout` and `slow` take."""
        roster, addressed = self.roster, {message.metadata.dst_node_id for message in sent}
        sampled = [name for name in available if self._numbers[name] in addressed]
        # A secure sum needs its sites, and the others take turns to make up the number.
        others = np.roll([name for name in available if name not in sampled], self.exchange.round)
        sampled += others[: max(roster.smallest_sum - len(sampled), 0)].tolist()
        roster.excused = {name: "not sampled" for name in available if name not in sampled}
        roster.excused |= roster.draw_absences(self.state.settings, self.exchange, sampled)

    def wanted(self, present: Collection[str], classes: Sequence[str]) -> set[str]:
        """A later round makes up for an absence, unless the phase ends with a class untrained."""
        roster, exchange = self.roster, self.exchange
        if exchange.round < rounds_by_phase(self.state.settings)[exchange.phase]:
            return set()
        sites = roster.log.sites
        here = (sites[name] for name in present if name in sites and name not in roster.excused)
        trained = roster.log.served(exchange.step, classes) | class_counts(here, classes).any(
            axis=0
        )
        holders = (name for name, site in sites.items() if site.counts(classes)[~trained].any())
        return {name for name in holders if roster.excused.get(name) != "not sampled"}

    @property
    def _summed(self) -> bool:
        return self._take_the_mean and self.state.recipe.exact_sums

    def take(self, reply: U) -> U:
        if self._summed:
            return super().take(reply)
        check_addends(self.layout, reply.addends(self.state.schema))
        return reply

    def combine(self, replies: list[U]) -> SessionState:
        if self._summed:
            return super().combine(replies)
        updates: dict[str, list[Message]] = {name: [] for name in self._strategies}
        for reply in replies:
            examples = reply.records_behind(reply.site, self.state.classes)
            loss = reply.readings.loss if reply.readings else None
            node = self._numbers.setdefault(reply.site.name, FIRST_SITE + len(self._numbers))
            for name, network in reply.networks().items():
                updates[name].append(_update(name, network.parameters, examples[name], loss, node))
        return self._aggregated(updates, self._records(reply.site for reply in replies))

    def finish(self, totals: Totals) -> SessionState:
        records, updates = self._records(totals.senders()), {}
        for name, count in zip(records, map(sum, records.values()), strict=True):
            updates[name] = [_update(name, (totals[name] / count).astype(np.float32), count)]
        return self._aggregated(updates, records)

    def _records(self, sites: Iterable[Introduction]) -> dict[str, list[int]]:
        """Behind each update of each network."""
        records = defaultdict(list)
        for site in sites:
            for name, count in self.reply_type.records_behind(site, self.state.classes).items():
                records[name].append(count)
        return records

    def _aggregated(
        self, updates: dict[str, list[Message]], records: dict[str, list[int]]
    ) -> SessionState:
        networks, recipe = self.networks(), self.state.recipe
        with self._sealed("aggregate"):
            for name, strategy in self._strategies.items():
                if name in records:  # a network that nobody trained stays as it is
                    for text in cautions(strategy, records[name], recipe, name == NETWORK):
                        self.roster.warn(text)
                    combined, _ = strategy.aggregate_train(self.exchange.round, updates[name])
                    networks[name] = self._checked(combined, networks[name])
        return self.trained(list(networks.values()))

    def _checked(self, combined: ArrayRecord | None, before: Network) -> Network:
        if not combined:
            return before
        parameters, *others = (each.astype(np.float32) for each in combined.to_numpy_ndarrays())
        if others or parameters.shape != before.parameters.shape:
            problem = "have another shape than those it was given"
        elif not np.isfinite(parameters).all():
            problem = "are not finite. Lower its learning rate"
        else:
            return Network(before.widths, parameters)
        name = self.state.settings.strategy
        raise FederationError(f"In {self.exchange}, the weights from {name} {problem}.")

    @contextmanager
    def _sealed(self, purpose: str) -> Iterator[None]:
        """Flower's strategies log every call, and draw from the process's global random streams.

        Noise is drawn from the system's randomness instead, since the bundle shows the seed.
        """

        def important(record: logging.LogRecord) -> bool:
            return record.levelno > (logging.WARNING if self._noisy else logging.INFO)

        logger, drawn = logging.getLogger("flwr"), (random.getstate(), np.random.get_state())
        when = self.exchange.phase, self.exchange.round
        seed = int(stream(self.state.settings.seed, purpose, *when).integers(2**32))
        logger.addFilter(important)
        random.seed(seed)
        np.random.seed(None if self._noisy and purpose == "aggregate" else seed)
        try:
            yield
        finally:
            logger.removeFilter(important)
            random.setstate(drawn[0])
            np.random.set_state(drawn[1])


def _update(
    name: str, weights: np.ndarray, examples: int, loss: float | None = None, node: int = FIRST_SITE
) -> Message:
    metrics = MetricRecord({wire.EXAMPLES: examples, "train_loss": loss or 0.0})
    content = RecordDict({wire.ARRAYS: ArrayRecord({name: Array(weights)}), wire.METRICS: metrics})
    return Message(content, reply_to=Message(RecordDict(), node, "train"))


class _FixedNodes:
    """All of a Grid that a strategy is shown: a list that cannot change while it counts."""

    def __init__(self, nodes: Iterable[int]) -> None:
        self._nodes, self._deadline = list(nodes), time.monotonic() + PATIENCE
        self._looks = 0

    def get_node_ids(self) -> list[int]:
        self._looks += 1
        if self._looks > 3 and time.monotonic() > self._deadline:
            raise FederationError(
                f"The strategy waits for more than the {len(self._nodes)} sites that are here. "
                "Lower its min_train_nodes and min_available_nodes: the quorum is kept for it."
            )
        return list(self._nodes)
