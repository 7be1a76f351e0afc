"""`scaling`: each feature's count, mean and variance."""

import numpy as np

from client.site import Site
from latejoin_core.models.scaling import FeatureStatistics, feature_statistics, power_sums
from latejoin_core.secure.fixed_point import EXACT
from latejoin_core.session.messages import Request, ScalingReply


def answer(site: Site, request: Request) -> ScalingReply:
    """Of every class that the site may describe, whichever classes the request lists.

    Otherwise a request that lists one class would get its mean, which only `moments` releases.
    A feature with too few filled cells counts as unmeasured, for its mean is nearly a cell.
    A secure sum takes the model's classes alone: one that is held back would show by subtraction.
    """
    schema = request.schema
    values = site.records(schema).values if schema.settings.secure else site.describable(schema)
    found = feature_statistics(values)
    enough = found.counts >= site.policy.min_class_records
    parts = (np.where(enough, part, 0) for part in (found.counts, found.means, found.variances))
    powers = None
    if schema.settings.secure or schema.recipe.exact_sums:
        powers = EXACT.encode(np.where(enough, power_sums(values), 0)).ravel()
    return ScalingReply(site.introduction, FeatureStatistics(*parts), powers)
