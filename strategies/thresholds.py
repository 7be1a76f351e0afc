"""`thresholds`: first each expert's scale, then how high familiar records score."""

from dataclasses import replace

import numpy as np

from latejoin_core.errors import FederationError
from latejoin_core.models.calibration import ScoreQuantiles, quantile_levels
from latejoin_core.models.experts import Experts
from latejoin_core.models.score_histograms import SCORE_BINS, held_out_scores
from latejoin_core.packing import check, check_shape
from latejoin_core.session.messages import MediansReply, QuantilesReply, ScoresReply, ScoringRequest
from strategies.state import SessionState
from strategies.summing import S, SummingStep, Totals


def expert_scales(medians: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Equation 2, left: s_c is the mean of the holders' median errors; NaN if there is none.

    `medians` are summed over the sites, and `counts` are each site's.
    """
    holders = (counts > 0).sum(axis=0)
    return medians.astype(np.float64) / np.where(holders, holders, np.nan)


def mean_quantiles(quantiles: np.ndarray, sites: int, quantile: float) -> ScoreQuantiles:
    """Equation 2, right: τ is the mean of the sites' quantiles, here at every level."""
    return ScoreQuantiles(quantile_levels(quantile), quantiles.astype(np.float64) / sites)


def check_scores(state: SessionState, reply: ScoresReply) -> None:
    sent, counts = reply.scores, reply.site.counts(state.classes)
    check_shape("scores", sent, len(counts), SCORE_BINS)
    check(sent.dtype.kind == "i" and sent.min() >= 0 and sent.any(), "its scores are not counts")
    check((sent.sum(axis=1) <= counts).all(), "it scored more records than it has")


def with_scores(state: SessionState, totals: Totals) -> SessionState:
    scores = held_out_scores(totals["scores"])
    return state.with_parts(scores, scores.quantiles(state.settings.quantile))


class _ScoringStep(SummingStep[S]):
    def request(self) -> ScoringRequest:
        return ScoringRequest(self.exchange, self.state.schema, self.state.parts[Experts])


class MediansStep(_ScoringStep[MediansReply]):
    reply_type = MediansReply

    def check(self, reply: MediansReply) -> None:
        held = int(np.count_nonzero(reply.site.counts(self.state.classes)))
        check_shape("medians", reply.medians, held)
        check((reply.medians > 0).all(), "a median error is not positive")

    def finish(self, totals: Totals) -> SessionState:
        """A class that has no trained expert, or no scale, leaves the model."""
        scales = expert_scales(totals["medians"], totals.counts(self.state.classes))
        supported = np.ones(len(scales), dtype=bool)
        for step, phase in (("base", "base"), ("experts", "experts"), ("medians", "thresholds")):
            served = self.roster.log.served(step, self.state.classes)
            for index in np.flatnonzero(supported & ~served):
                reason = f"no site that holds it took part in {phase}"
                self.roster.leave_out(self.state.classes[index], reason)
            supported &= served
        if supported.sum() < min(2, len(supported)):
            raise FederationError(
                "Fewer than two classes are left, because the sites that hold the others went "
                "missing. Bring them back, then run again with --resume."
            )
        kept = self.state.keeping(np.flatnonzero(supported))
        experts = replace(kept.parts[Experts], scales=scales[supported])
        counts = [site.counts(kept.classes) for site in self.roster.log.sites.values()]
        return replace(kept.with_parts(experts), counts=np.sum(counts, axis=0))


class QuantilesStep(_ScoringStep[QuantilesReply]):
    """The paper's threshold, from the records that trained the experts."""

    reply_type = QuantilesReply

    def check(self, reply: QuantilesReply) -> None:
        asked = quantile_levels(self.state.settings.quantile)
        check(np.array_equal(reply.quantiles.levels, asked), "its quantiles are at other levels")

    def finish(self, totals: Totals) -> SessionState:
        sites, quantile = len(totals.senders()), self.state.settings.quantile
        return self.state.with_parts(mean_quantiles(totals["quantiles"], sites, quantile))


class ScoresStep(_ScoringStep[ScoresReply]):
    """A threshold from records that the experts never saw."""

    reply_type = ScoresReply
    logged_as = "quantiles"  # scripts read this name in `--json`, whichever the method

    def check(self, reply: ScoresReply) -> None:
        check_scores(self.state, reply)

    def finish(self, totals: Totals) -> SessionState:
        return with_scores(self.state, totals)
