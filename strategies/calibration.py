"""The last round of `summaries`: the temperature and the threshold, from held-out records."""

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.tuning import check_decision_losses, tempered
from latejoin_core.session.calibration import CalibrationReply
from latejoin_core.session.messages import CentresRequest
from strategies.state import SessionState
from strategies.step import Step
from strategies.thresholds import check_scores, with_scores


class CalibrationStep(Step[CalibrationReply]):
    reply_type = CalibrationReply

    def request(self) -> CentresRequest:
        return CentresRequest(self.exchange, self.state.schema, self.state.parts[Gaussians])

    def check(self, reply: CalibrationReply) -> None:
        check_scores(self.state, reply)
        check_decision_losses(self.state.parts[Gaussians], reply.losses)

    def combine(self, replies: list[CalibrationReply]) -> SessionState:
        losses = np.sum([reply.losses for reply in replies], axis=0)
        state = self.state.with_parts(tempered(self.state.parts[Gaussians], losses))
        return with_scores(state, replies)
