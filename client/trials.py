"""A site tries each shrinkage on its records as if unseen, and sums its moments in the units."""

import numpy as np

from client.folds import folds, own_moments
from client.site import EstablishedSite, SiteRecords
from client.units import drawn_records, unit_moments
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.tuning import shrinkage_losses, tried_rows
from latejoin_core.session.enough_records import sends_in_units
from latejoin_core.session.messages import TrialsReply, TrialsRequest


def answer(site: EstablishedSite, request: TrialsRequest) -> TrialsReply:
    records, centres = site.records(request.schema), request.centres
    rows = tried_rows(len(records.labels), site.random(request))
    others, shared = None, rows[:0]
    if request.sites_differ and site.name in centres.sites:
        others = centres.spaces[0].moments.without(own_moments(site, request.schema))
        shared = rows[others.counts[records.labels[rows]] > 0]
    if others and len(shared):  # the next site is foreseen by a site, not by a record
        inputs, labels = records.inputs(shared), records.labels[shared]
        losses = shrinkage_losses(others, inputs, labels, False)
    else:
        parts = folds(site, request.schema, centres, rows)
        losses = np.sum([_losses(site, records, *part) for part in parts], axis=0)
    moments = None
    units, pooled = request.units, centres.spaces[0].moments.counts
    if units and sends_in_units(site.introduction, request.schema, pooled, units.width):
        moments = unit_moments(site, request.schema, units, drawn_records(site, request, units))
    summed = losses * len(records.labels) / len(rows)
    return TrialsReply(site.introduction, summed, moments)


def _losses(
    site: EstablishedSite, records: SiteRecords, rows: np.ndarray, centres: Gaussians
) -> np.ndarray:
    pooled = centres.spaces[0].moments
    counted = site.name in centres.sites
    return shrinkage_losses(pooled, records.inputs(rows), records.labels[rows], counted)
