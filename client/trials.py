"""A site tries each shrinkage on its records as if they were unseen. Only summed losses leave."""

import numpy as np

from client.site import Site
from latejoin_core.models.tuning import shrinkage_losses, tried_rows
from latejoin_core.session.messages import CentresRequest, TrialsReply


def answer(site: Site, request: CentresRequest) -> TrialsReply:
    records, centres = site.records(request.schema), request.centres
    rows, counted = (
        tried_rows(len(records.labels), site.random(request)),
        site.name in centres.sites,
    )
    losses = [
        shrinkage_losses(space.moments, points, records.labels[rows], counted)
        for space, points in zip(centres.spaces, centres.points(records.inputs(rows)), strict=True)
    ]
    return TrialsReply(site.introduction, np.array(losses) * len(records.labels) / len(rows))
