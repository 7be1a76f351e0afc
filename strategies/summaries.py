"""`summaries`: collect what each site's policy lets it leave behind."""

from dataclasses import replace

import numpy as np

from latejoin_core.messages import Reply
from latejoin_core.model import Model, needed
from latejoin_core.names import listing
from latejoin_core.network import Network
from latejoin_core.packing import check, check_shape
from latejoin_core.protocol import Exchange
from latejoin_core.summaries import Prototypes
from strategies.aggregation import federated_average
from strategies.phase import PhaseStrategy, class_counts


class SummariesStrategy(PhaseStrategy):
    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        network, counts = needed(model.network, "network"), reply.site.counts(model.classes)
        if sent := reply.prototypes:
            held = np.flatnonzero(counts)
            check_shape("prototypes", sent.means, len(held), network.widths[1])
            matches = (sent.classes == held).all() and (sent.counts == counts[held]).all()
            check(matches, "its prototypes do not match its counts")
        if reply.fisher:
            sound = reply.fisher.widths == network.widths and (reply.fisher.parameters >= 0).all()
            check(sound, "its Fisher information is negative or has another shape")

    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        return replace(
            model, prototypes=self._prototypes(model, replies), fisher=self._fisher(model, replies)
        )

    def _prototypes(self, model: Model, replies: list[Reply]) -> Prototypes | None:
        senders = [reply for reply in replies if reply.prototypes]
        if not self._cover(model, senders, "prototypes"):
            return None
        return Prototypes.joined([needed(reply.prototypes, "prototypes") for reply in senders])

    def _fisher(self, model: Model, replies: list[Reply]) -> Network | None:
        senders = [reply for reply in replies if reply.fisher]
        if not self._cover(model, senders, "fisher"):
            return None
        sent = [needed(reply.fisher, "Fisher information") for reply in senders]
        return federated_average(sent, class_counts(model, senders).sum(axis=1))

    def _cover(self, model: Model, senders: list[Reply], release: str) -> bool:
        """A release that misses a class would protect the others at that class's cost."""
        if not senders:
            return False
        missed = np.flatnonzero(~class_counts(model, senders).any(axis=0))
        if len(missed):
            self.roster.warn(
                f"The release {release!r} is left out of the bundle: no site that sent it holds "
                f"{listing(model.classes[index] for index in missed)}."
            )
        return not len(missed)
