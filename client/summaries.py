"""`summaries`: the optional releases, as far as the site's policy allows them."""

from dataclasses import replace

from client.site import EstablishedSite
from latejoin_core.models.moments import class_means, class_moments
from latejoin_core.models.network import represent
from latejoin_core.models.random_units import WIDTHS
from latejoin_core.models.ranks import histograms
from latejoin_core.models.spread import to_powers_of_two
from latejoin_core.models.summaries import fisher_information, prototypes
from latejoin_core.session.enough_records import (
    releases_of,
    sends_healthy_variances,
    sends_in_units,
)
from latejoin_core.session.messages import SummariesReply, SummariesRequest


def answer(site: EstablishedSite, request: SummariesRequest) -> SummariesReply:
    records, network = site.records(request.schema), request.network
    inputs = records.inputs()
    allowed = releases_of(site.introduction, request.schema)
    classes = len(request.schema.classes)
    means = fisher = None
    if network and "prototypes" in allowed:
        points = represent(network.encoder, inputs)
        means = prototypes(points, records.labels)
        if request.schema.settings.secure:  # rounding to float32 would leave its mark on the sum
            means = replace(
                means, means=class_means(points, records.labels, classes)[means.classes]
            )
    if network and "fisher" in allowed:
        fisher = fisher_information(network, inputs, records.labels)
    moments = class_moments(inputs, records.labels, classes) if "moments" in allowed else None
    counts = None
    large = sends_in_units(site.introduction, request.schema, request.schema.counts, WIDTHS[0])
    if request.histograms and large:
        counts = histograms(request.schema.scaler, inputs)
    variances = None
    if sends_healthy_variances(site.introduction, request.schema):
        healthy = inputs[records.labels == request.schema.healthy_place]
        variances = to_powers_of_two(healthy.var(axis=0, ddof=1))
    return SummariesReply(site.introduction, means, fisher, moments, counts, variances)
