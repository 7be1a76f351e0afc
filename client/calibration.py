"""A site scores its records as if they were unseen. Only sums and quantiles of the scores leave."""

import numpy as np

from client.site import Records, Site
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.gaussian import mean_log_distances
from latejoin_core.models.leave_one_out import LeftOut, held_out_novelty
from latejoin_core.models.network import chunks
from latejoin_core.models.tuning import MOST_TRIED, shrinkage_losses, temperature_losses
from latejoin_core.session.messages import CalibrationReply, CentresRequest, TrialsReply


def trials(site: Site, request: CentresRequest) -> TrialsReply:
    records, centres = site.records(request.schema), request.centres
    rows, counted = _tried_rows(records, site.random(request)), site.name in centres.sites
    losses = [
        shrinkage_losses(space.moments, points, records.labels[rows], counted)
        for space, points in zip(centres.spaces, centres.points(records.inputs(rows)), strict=True)
    ]
    return TrialsReply(site.introduction, np.array(losses) * len(records.labels) / len(rows))


def calibration(site: Site, request: CentresRequest) -> CalibrationReply:
    records, centres = site.records(request.schema), request.centres
    labels, counted, screen = records.labels, site.name in centres.sites, centres.spaces[0]
    novelty = [
        held_out_novelty(screen, records.inputs(rows), labels[rows], counted, counted)
        for rows in chunks(len(labels))
    ]
    tried = _tried_rows(records, site.random(request))
    distances = [
        LeftOut.of(space, points, labels[tried], counted, counted).distances
        for space, points in zip(centres.spaces, centres.points(records.inputs(tried)), strict=True)
    ]
    losses = temperature_losses(mean_log_distances(distances), labels[tried])
    scores = HeldOutScores.of(np.concatenate(novelty), labels)
    return CalibrationReply(site.introduction, scores, losses * len(labels) / len(tried))


def _tried_rows(records: Records, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.permutation(len(records.labels))[:MOST_TRIED])
