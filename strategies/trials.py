"""The second round of `summaries`: the sites try the pooled moments at each shrinkage.

In a large federation they also send their moments in the random units, for the next round to try.
"""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import pool_moments
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.tuning import (
    INVERSE_TEMPERATURES,
    LEAST_HIDDEN_SHRINKAGE,
    SHRINKAGES,
    UNIT_WEIGHTS,
    best_shrinkage,
)
from latejoin_core.names import listing
from latejoin_core.packing import check_shape
from latejoin_core.session.messages import TrialsReply, TrialsRequest
from strategies.state import SessionState
from strategies.step import Step
from strategies.summaries import check_moments


class TrialsStep(Step[TrialsReply]):
    reply_type = TrialsReply

    def request(self) -> TrialsRequest:
        centres, units = self.state.parts[Gaussians], self.state.parts.get(RandomUnits)
        differ = SiteVariation in self.state.parts
        return TrialsRequest(self.exchange, self.state.schema, centres, units, sites_differ=differ)

    def check(self, reply: TrialsReply) -> None:
        spaces = len(self.state.parts[Gaussians].spaces)
        check_shape("losses", reply.losses, spaces, len(SHRINKAGES), len(INVERSE_TEMPERATURES))
        if reply.moments:
            units, counts = self.state.parts[RandomUnits], reply.site.counts(self.state.classes)
            check_moments(reply.moments, units.width, np.minimum(counts, units.most_records))

    def combine(self, replies: list[TrialsReply]) -> SessionState:
        centres, summed = self.state.parts[Gaussians], np.sum([r.losses for r in replies], axis=0)
        trials = zip(centres.spaces, summed, (0, LEAST_HIDDEN_SHRINKAGE), strict=False)
        inputs, *hidden = (
            Gaussian.shrunk(space.moments, best_shrinkage(losses, least))
            for space, losses, least in trials
        )
        centres = self._with_units(replace(centres, spaces=(inputs.screening(), *hidden)), replies)
        return replace(self.state, parts=self.state.parts.without(RandomUnits).adding(centres))

    def _with_units(self, centres: Gaussians, replies: list[TrialsReply]) -> Gaussians:
        units = self.state.parts.get(RandomUnits)
        if not units:
            return centres
        sent = {reply.site.name: reply.moments for reply in replies if reply.moments}
        counts = sum((each.counts for each in sent.values()), np.zeros(len(self.state.classes)))
        if missed := [self.state.classes[place] for place in np.flatnonzero(counts == 0)]:
            self.roster.warn(
                f"The classifier has no random units, and may be less accurate: no site that holds "
                f"{listing(missed)} sent its moments in {self.exchange}."
            )
            return centres
        space = Gaussian.shrunk(pool_moments(list(sent.values())))
        return centres.with_units(units, space, float(np.median(UNIT_WEIGHTS)), tuple(sent))
