"""The last rounds of `summaries`: the sites try the pooled moments on their own records."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.tuning import (
    INVERSE_TEMPERATURES,
    LEAST_HIDDEN_SHRINKAGE,
    SHRINKAGES,
    best_inverse_temperature,
    best_shrinkage,
)
from latejoin_core.packing import check_shape
from latejoin_core.session.messages import CalibrationReply, CentresRequest, TrialsReply
from strategies.state import SessionState
from strategies.step import R, Step
from strategies.thresholds import check_scores, with_scores


class _CentresStep(Step[R]):
    @property
    def centres(self) -> Gaussians:
        return self.state.parts[Gaussians]

    def request(self) -> CentresRequest:
        return CentresRequest(self.exchange, self.state.schema, self.centres)


class TrialsStep(_CentresStep[TrialsReply]):
    """Chooses each space's shrinkage."""

    reply_type = TrialsReply

    def check(self, reply: TrialsReply) -> None:
        spaces = len(self.centres.spaces)
        check_shape("losses", reply.losses, spaces, len(SHRINKAGES), len(INVERSE_TEMPERATURES))

    def combine(self, replies: list[TrialsReply]) -> SessionState:
        summed = np.sum([reply.losses for reply in replies], axis=0)
        trials = zip(self.centres.spaces, summed, (0, LEAST_HIDDEN_SHRINKAGE), strict=False)
        inputs, *hidden = (
            Gaussian.shrunk(space.moments, best_shrinkage(losses, least))
            for space, losses, least in trials
        )
        return self.state.with_parts(replace(self.centres, spaces=(inputs.screening(), *hidden)))


class CalibrationStep(_CentresStep[CalibrationReply]):
    """Chooses the temperature and the threshold."""

    reply_type = CalibrationReply

    def check(self, reply: CalibrationReply) -> None:
        check_scores(self.state, reply)
        check_shape("losses", reply.losses, len(INVERSE_TEMPERATURES))

    def combine(self, replies: list[CalibrationReply]) -> SessionState:
        best = best_inverse_temperature(np.sum([reply.losses for reply in replies], axis=0))
        state = self.state.with_parts(replace(self.centres, inverse_temperature=best))
        return with_scores(state, replies)
