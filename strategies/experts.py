"""`experts`: train one autoencoder per class, all of them in one message."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.experts import Experts, untrained_expert
from latejoin_core.models.network import Network
from latejoin_core.randomness import stream
from latejoin_core.session.messages import ExpertsReply, ExpertsRequest
from strategies.state import SessionState
from strategies.training import TrainingStep


class ExpertsStep(TrainingStep[ExpertsReply]):
    reply_type = ExpertsReply

    def prepared(self, state: SessionState) -> SessionState:
        if Experts in state.parts:
            return state
        settings, encoder = state.settings, state.parts[Network].encoder
        random = stream(settings.seed, "experts")
        untrained = [untrained_expert(encoder.widths[-1], settings, random) for _ in state.classes]
        scales, blended = np.ones(len(untrained)), state.recipe.blended_experts
        return state.with_parts(Experts(encoder, tuple(untrained), scales, blended=blended))

    def request(self) -> ExpertsRequest:
        own = self.state.parts[Experts]
        return ExpertsRequest(self.exchange, self.state.schema, own.encoder, own.autoencoders)

    def trained(self, networks: list[Network]) -> SessionState:
        experts = self.state.parts[Experts]
        return self.state.with_parts(replace(experts, autoencoders=tuple(networks)))
