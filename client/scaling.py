"""`scaling`: each feature's count, mean and variance."""

from client.site import EstablishedSite
from latejoin_core.models.scaling import feature_statistics, power_sums
from latejoin_core.secure.fixed_point import EXACT
from latejoin_core.session.messages import Request, ScalingReply


def answer(site: EstablishedSite, request: Request) -> ScalingReply:
    schema = request.schema
    values = site.values_to_scale(schema)
    exact = schema.settings.secure or schema.recipe.exact_sums
    powers = EXACT.encode(power_sums(values)).ravel() if exact else None
    return ScalingReply(site.introduction, feature_statistics(values), powers)
