"""`scaling`: pool each feature's mean and deviation."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.model import Model, needed
from latejoin_core.models.scaling import Scaler, pool_statistics
from latejoin_core.names import listing
from latejoin_core.packing import check, check_shape
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from strategies.aggregation import far_features
from strategies.phase import PhaseStrategy


class ScalingStrategy(PhaseStrategy):
    def examine(self, model: Model, exchange: Exchange, reply: Reply) -> None:
        statistics = needed(reply.statistics, "feature statistics")
        check_shape("means", statistics.means, len(model.features))
        records = sum(reply.site.records.values())
        check(statistics.counts.max() <= records, "it counts more cells than it has records")

    def aggregate(self, model: Model, exchange: Exchange, replies: list[Reply]) -> Model:
        statistics = [needed(reply.statistics, "feature statistics") for reply in replies]
        for reply, far in zip(replies, far_features(statistics), strict=True):
            if far.any():
                names = listing(model.features[index] for index in np.flatnonzero(far))
                self.roster.warn(
                    f"At {reply.site.name} the mean of {names} lies far from the other sites'. "
                    "Check that they use the same units."
                )
        squash = model.settings.method == "adaptive"
        return replace(model, scaler=Scaler.fitted(pool_statistics(statistics), squash))
