"""`scaling`: each feature's count, mean and variance."""

from client.site import EstablishedSite
from latejoin_core.models.scaling import feature_statistics, power_sums
from latejoin_core.secure.fixed_point import EXACT
from latejoin_core.session.messages import Request, ScalingReply


def answer(site: EstablishedSite, request: Request) -> ScalingReply:
    """Of every class that the site may describe, whichever classes the request lists.

    Otherwise a request that lists one class would get its mean, which only `moments` releases.
    A secure sum takes the model's classes alone: one that is held back would show by subtraction.
    """
    schema = request.schema
    values = site.records(schema).values if schema.settings.secure else site.describable(schema)
    exact = schema.settings.secure or schema.recipe.exact_sums
    powers = EXACT.encode(power_sums(values)).ravel() if exact else None
    return ScalingReply(site.introduction, feature_statistics(values), powers)
