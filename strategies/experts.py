"""`experts`: train one autoencoder per class, all of them in one message."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.experts import Experts, untrained_expert
from latejoin_core.models.model import Model, needed
from latejoin_core.packing import check
from latejoin_core.randomness import stream
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from strategies.aggregation import average_experts
from strategies.phase import PhaseStrategy, class_counts


class ExpertsStrategy(PhaseStrategy):
    def prepare(self, model: Model, exchange: Exchange) -> Model:
        if model.experts:
            return model
        settings, encoder = model.settings, needed(model.network, "network").encoder
        random = stream(settings.seed, "experts")
        untrained = [untrained_expert(encoder.widths[-1], settings, random) for _ in model.classes]
        return replace(model, experts=Experts(encoder, tuple(untrained), np.ones(len(untrained))))

    def shared(self, model: Model) -> Model:
        return replace(model, network=None)

    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        widths = needed(model.experts, "experts").autoencoders[0].widths
        held = np.count_nonzero(reply.site.counts(model.classes))
        sent = [expert.widths for expert in needed(reply.experts, "experts")]
        check(sent == [widths] * held, "its experts have another number or shape")

    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        experts = needed(model.experts, "experts")
        updates = [needed(reply.experts, "experts") for reply in replies]
        averaged = average_experts(experts.autoencoders, updates, class_counts(model, replies))
        return replace(model, experts=replace(experts, autoencoders=averaged))
