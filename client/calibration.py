"""A site scores its records as if they were unseen. Only sums and histograms leave."""

import numpy as np

from client.folds import folds
from client.site import Site
from client.trials import own_moments
from latejoin_core.models.leave_one_out import held_out_novelty
from latejoin_core.models.network import chunks
from latejoin_core.models.score_histograms import score_histograms
from latejoin_core.models.site_variation import left_out_log_distances
from latejoin_core.models.tuning import decision_losses, tried_rows
from latejoin_core.session.calibration import CalibrationReply
from latejoin_core.session.messages import CentresRequest


def answer(site: Site, request: CentresRequest) -> CalibrationReply:
    records, centres = site.records(request.schema), request.centres
    labels, counted, screen = records.labels, site.name in centres.sites, centres.spaces[0]
    tried = tried_rows(len(labels), site.random(request))
    novelty, losses = np.empty(len(labels)), []
    for fold, fitted in folds(site, request.schema, centres, np.arange(len(labels))):
        inside = site.name in fitted.sites
        for rows in (fold[part] for part in chunks(len(fold))):
            inputs = records.inputs(rows)
            novelty[rows] = held_out_novelty(fitted.spaces[0], inputs, labels[rows], inside, inside)
        if len(rows := np.intersect1d(fold, tried)):
            losses.append(decision_losses(fitted, records.inputs(rows), labels[rows], site.name))
    scores = score_histograms(novelty, labels, len(request.schema.classes))
    distances = np.zeros(0)
    if request.sites_differ and counted:
        own = own_moments(site, request.schema)
        distances = left_out_log_distances(screen.moments.without(own), own)
    return CalibrationReply(
        site.introduction,
        scores,
        np.sum(losses, axis=0) * len(labels) / len(tried),
        left_out=np.array([distances.sum(), len(distances)]),
    )
