"""`thresholds`: how well the experts reconstruct the site's records."""

import numpy as np

from client.experts import training_rows
from client.site import EstablishedSite
from latejoin_core.models.calibration import score_quantiles
from latejoin_core.models.experts import median_error
from latejoin_core.models.network import represent
from latejoin_core.models.score_histograms import score_histograms
from latejoin_core.session.messages import MediansReply, QuantilesReply, ScoresReply, ScoringRequest


def medians(site: EstablishedSite, request: ScoringRequest) -> MediansReply:
    records, experts = site.records(request.schema), request.experts
    errors = [
        median_error(experts.autoencoders[label], represent(experts.encoder, records.inputs(rows)))
        for label, rows in records.rows_by_class().items()
    ]
    return MediansReply(site.introduction, np.array(errors))


def quantiles(site: EstablishedSite, request: ScoringRequest) -> QuantilesReply:
    novelty = request.experts.novelty(site.records(request.schema).inputs())
    level = request.schema.settings.quantile
    return QuantilesReply(site.introduction, score_quantiles(novelty, level))


def scores(site: EstablishedSite, request: ScoringRequest) -> ScoresReply:
    """A site too small to set any record aside scores those that it trained on."""
    records = site.records(request.schema)
    trained = training_rows(site, records, request.schema.recipe).values()
    every = np.arange(len(records.labels))
    rows = np.setdiff1d(every, np.concatenate(list(trained)))
    rows = rows if len(rows) else every
    novelty = request.experts.novelty(records.inputs(rows))
    counts = score_histograms(novelty, records.labels[rows], len(request.schema.classes))
    return ScoresReply(site.introduction, counts)
