"""The second round of `summaries`: the sites try the pooled moments at each shrinkage.

In a large federation they also send their moments in the random units, for the next round to try.
"""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moment_sums import moments_from_sums
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.tuning import UNIT_WEIGHTS, best_shrinkage
from latejoin_core.names import listing
from latejoin_core.packing import check
from latejoin_core.session.messages import TrialsReply, TrialsRequest
from strategies.state import SessionState
from strategies.summaries import check_moments
from strategies.summing import SummingStep, Totals


class TrialsStep(SummingStep[TrialsReply]):
    reply_type = TrialsReply

    def request(self) -> TrialsRequest:
        centres, units = self.state.parts[Gaussians], self.state.parts.get(RandomUnits)
        differ = SiteVariation in self.state.parts
        return TrialsRequest(self.exchange, self.state.schema, centres, units, sites_differ=differ)

    def check(self, reply: TrialsReply) -> None:
        if reply.moments:
            check(RandomUnits in self.state.parts, "its moments were not asked for")
            units, counts = self.state.parts[RandomUnits], reply.site.counts(self.state.classes)
            check_moments(reply.moments, units.width, np.minimum(counts, units.most_records))

    def finish(self, totals: Totals) -> SessionState:
        centres = self.state.parts[Gaussians]
        inputs = Gaussian.shrunk(centres.spaces[0].moments, best_shrinkage(totals["losses"]))
        centres = self._with_units(replace(centres, spaces=(inputs.screening(),)), totals)
        return replace(self.state, parts=self.state.parts.without(RandomUnits).adding(centres))

    def _with_units(self, centres: Gaussians, totals: Totals) -> Gaussians:
        units = self.state.parts.get(RandomUnits)
        if not units:
            return centres
        counts = np.minimum(totals.counts(self.state.classes, "moments"), units.most_records).sum(0)
        if missed := [self.state.classes[place] for place in np.flatnonzero(counts == 0)]:
            self.roster.forgo(
                "the random units",
                f"The classifier has no random units, and may be less accurate: no site that holds "
                f"{listing(missed)} sent its moments in {self.exchange}.",
            )
            return centres
        moments = moments_from_sums(counts, totals["moments.sums"], totals["moments.products"])
        weight, sites = float(np.median(UNIT_WEIGHTS)), totals.names("moments")
        return centres.with_units(units, Gaussian.shrunk(moments), weight, sites)
