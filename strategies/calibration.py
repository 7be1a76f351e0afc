"""The last round of `summaries`: the temperature and the threshold, from held-out records."""

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.tuning import best_capacity, capacities, check_decision_losses, tempered
from latejoin_core.packing import check, check_shape
from latejoin_core.session.calibration import CalibrationReply
from latejoin_core.session.messages import CentresRequest
from strategies.state import SessionState
from strategies.step import Step
from strategies.thresholds import check_scores, with_scores


class CalibrationStep(Step[CalibrationReply]):
    reply_type = CalibrationReply

    def request(self) -> CentresRequest:
        centres, differ = self.state.parts[Gaussians], SiteVariation in self.state.parts
        return CentresRequest(self.exchange, self.state.schema, centres, sites_differ=differ)

    def check(self, reply: CalibrationReply) -> None:
        check_scores(self.state, reply)
        check_decision_losses(self.state.parts[Gaussians], reply.losses)
        check_shape("the left-out distances", reply.left_out, 2)
        check(0 <= reply.left_out[1] <= len(self.state.classes), "it left out too many classes")

    def candidates(self) -> int:
        return len(capacities(self.state.parts[Gaussians]))

    def chosen(self, replies: list[CalibrationReply]) -> int:
        losses = np.sum([reply.losses for reply in replies], axis=0)
        return best_capacity(capacities(self.state.parts[Gaussians]), losses)

    def combine(self, replies: list[CalibrationReply]) -> SessionState:
        losses = np.sum([reply.losses for reply in replies], axis=0)
        state = self.state.with_parts(tempered(self.state.parts[Gaussians], losses))
        if variation := state.parts.get(SiteVariation):
            total, count = np.sum([reply.left_out for reply in replies], axis=0).tolist()
            state = state.with_parts(variation.calibrated(total, count))
        return with_scores(state, replies)
