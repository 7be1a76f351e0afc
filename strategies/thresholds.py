"""`thresholds`: first each expert's scale, then the quantiles of the novelty score."""

from dataclasses import replace

import numpy as np

from latejoin_core.errors import FederationError
from latejoin_core.models.calibration import HeldOutScores, quantile_levels
from latejoin_core.models.model import Model, needed
from latejoin_core.packing import check, check_shape
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from strategies.aggregation import expert_scales, mean_quantiles
from strategies.calibration import examine_scores
from strategies.phase import PhaseStrategy, class_counts


class ThresholdsStrategy(PhaseStrategy):
    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        if exchange.step == "medians":
            medians = needed(reply.medians, "medians")
            held = int(np.count_nonzero(reply.site.counts(model.classes)))
            check_shape("medians", medians, held)
            check((medians > 0).all(), "a median error is not positive")
        elif model.settings.method == "adaptive":
            examine_scores(model, reply)
        else:
            levels = needed(reply.quantiles, "quantiles").levels
            asked = quantile_levels(model.settings.quantile)
            check(np.array_equal(levels, asked), "its quantiles are at other levels")

    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        if exchange.step == "medians":
            return self._scaled(model, replies)
        if model.settings.method == "adaptive":
            scores = [needed(reply.held_out, "held-out scores") for reply in replies]
            return model.calibrated(HeldOutScores.joined(scores))
        quantiles = [needed(reply.quantiles, "quantiles") for reply in replies]
        return replace(model, familiar_scores=mean_quantiles(quantiles))

    def _scaled(self, model: Model, replies: list[Reply]) -> Model:
        """Classes leave here or never, so quantiles and summaries belong to the final model."""
        medians = [needed(reply.medians, "medians") for reply in replies]
        scales = expert_scales(medians, class_counts(model, replies))
        supported = np.ones(len(scales), dtype=bool)
        for step, phase in (("base", "base"), ("experts", "experts"), ("medians", "thresholds")):
            served = self._served(model, step)
            for index in np.flatnonzero(supported & ~served):
                reason = f"no site that holds it took part in {phase}"
                self.roster.leave_out(model.classes[index], reason)
            supported &= served
        if supported.sum() < 2:
            raise FederationError(
                "Fewer than two classes are left, because the sites that hold the others went "
                "missing. Bring them back and run the session again."
            )
        kept = model.keeping(np.flatnonzero(supported))
        experts = replace(needed(kept.experts, "experts"), scales=scales[supported])
        counts = [site.counts(kept.classes) for site in self.roster.minutes.sites.values()]
        return replace(kept, experts=experts, counts=np.sum(counts, axis=0))

    def _served(self, model: Model, step: str) -> np.ndarray:
        """Whether some holder of each class took part in this step."""
        minutes = self.roster.minutes
        present = [site for name, site in minutes.sites.items() if step in minutes.rounds[name]]
        return np.any([site.counts(model.classes) for site in present], axis=0)
