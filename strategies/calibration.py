"""The last round of `summaries`: the temperature and the threshold, from held-out records."""

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.tuning import best_capacity, capacities, tempered
from latejoin_core.packing import check, check_shape
from latejoin_core.session.messages import CalibrationReply, CentresRequest
from strategies.state import SessionState
from strategies.summing import SummingStep, Totals
from strategies.thresholds import check_scores, with_scores


class CalibrationStep(SummingStep[CalibrationReply]):
    reply_type = CalibrationReply

    def request(self) -> CentresRequest:
        centres, differ = self.state.parts[Gaussians], SiteVariation in self.state.parts
        return CentresRequest(self.exchange, self.state.schema, centres, sites_differ=differ)

    def check(self, reply: CalibrationReply) -> None:
        check_scores(self.state, reply)
        check_shape("the left-out distances", reply.left_out, 2)
        check(0 <= reply.left_out[1] <= len(self.state.classes), "it left out too many classes")

    def finish(self, totals: Totals) -> SessionState:
        self.chosen = best_capacity(capacities(self.state.parts[Gaussians]), totals["losses"])
        state = self.state.with_parts(tempered(self.state.parts[Gaussians], totals["losses"]))
        if variation := state.parts.get(SiteVariation):
            state = state.with_parts(variation.calibrated(*totals["left_out"].tolist()))
        return with_scores(state, totals)
