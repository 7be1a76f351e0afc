"""A site tries each shrinkage on its records as if unseen, and sums its moments in the units."""

import numpy as np

from client.site import Site
from latejoin_core.models.moments import Moments, class_moments
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.models.tuning import shrinkage_losses, tried_rows
from latejoin_core.randomness import stream
from latejoin_core.schema import Schema
from latejoin_core.session.messages import TrialsReply, TrialsRequest


def answer(site: Site, request: TrialsRequest) -> TrialsReply:
    records, centres = site.records(request.schema), request.centres
    rows = tried_rows(len(records.labels), site.random(request))
    counted = site.name in centres.sites
    labels, points = records.labels[rows], centres.points(records.inputs(rows))
    losses = [
        shrinkage_losses(space.moments, own, labels, counted)
        for space, own in zip(centres.spaces, points, strict=True)
    ]
    if request.sites_differ and counted:  # the next site is foreseen by a site, not by a record
        others = centres.spaces[0].moments.without(own_moments(site, request.schema))
        if (shared := others.counts[labels] > 0).any():
            losses[0] = shrinkage_losses(others, points[0][shared], labels[shared], counted=False)
    releases = "moments" in site.policy.releases
    moments = (
        unit_moments(site, request.schema, request.units) if request.units and releases else None
    )
    summed = np.array(losses) * len(records.labels) / len(rows)
    return TrialsReply(site.introduction, summed, moments)


def own_moments(site: Site, schema: Schema) -> Moments:
    """In the scaled inputs, as the site sent them."""
    records = site.records(schema)
    return class_moments(records.inputs(), records.labels, len(schema.classes))


def unit_moments(site: Site, schema: Schema, units: RandomUnits) -> Moments:
    """The same in whichever round they are computed."""
    records, random = site.records(schema), stream(schema.settings.seed, site.name, "units")
    return units.moments(records.inputs(), records.labels, len(schema.classes), random)
