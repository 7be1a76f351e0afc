"""The second round of `summaries`: the sites try the pooled moments at each shrinkage."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.tuning import (
    INVERSE_TEMPERATURES,
    LEAST_HIDDEN_SHRINKAGE,
    SHRINKAGES,
    best_shrinkage,
)
from latejoin_core.packing import check_shape
from latejoin_core.session.messages import CentresRequest, TrialsReply
from strategies.state import SessionState
from strategies.step import Step


class TrialsStep(Step[TrialsReply]):
    reply_type = TrialsReply

    def request(self) -> CentresRequest:
        return CentresRequest(self.exchange, self.state.schema, self.state.parts[Gaussians])

    def check(self, reply: TrialsReply) -> None:
        spaces = len(self.state.parts[Gaussians].spaces)
        check_shape("losses", reply.losses, spaces, len(SHRINKAGES), len(INVERSE_TEMPERATURES))

    def combine(self, replies: list[TrialsReply]) -> SessionState:
        centres, summed = self.state.parts[Gaussians], np.sum([r.losses for r in replies], axis=0)
        trials = zip(centres.spaces, summed, (0, LEAST_HIDDEN_SHRINKAGE), strict=False)
        inputs, *hidden = (
            Gaussian.shrunk(space.moments, best_shrinkage(losses, least))
            for space, losses, least in trials
        )
        return self.state.with_parts(replace(centres, spaces=(inputs.screening(), *hidden)))
