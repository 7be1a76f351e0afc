"""`base`: train the shared classifier with FedAvg."""

from dataclasses import replace

from latejoin_core.models.model import Model, needed
from latejoin_core.models.network import Network
from latejoin_core.packing import check
from latejoin_core.randomness import stream
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from strategies.aggregation import federated_average
from strategies.phase import PhaseStrategy, class_counts


class BaseStrategy(PhaseStrategy):
    def prepare(self, model: Model, exchange: Exchange) -> Model:
        if model.network:
            return model
        widths = (len(model.features), *model.settings.widths, len(model.classes))
        return replace(model, network=Network.glorot(widths, stream(model.settings.seed, "base")))

    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        same = needed(reply.network, "network").widths == needed(model.network, "network").widths
        check(same, "its network has another shape")

    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        networks = [needed(reply.network, "network") for reply in replies]
        records = class_counts(model, replies).sum(axis=1)
        return replace(model, network=federated_average(networks, records))
