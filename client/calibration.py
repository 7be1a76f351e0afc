"""A site scores its records as if they were unseen. Only sums and counts leave."""

from dataclasses import replace
from functools import reduce

import numpy as np

from client.folds import folds, moments_without, own_moments
from client.readings import confusions
from client.site import EstablishedSite
from client.units import drawn_records, unit_moments
from latejoin_core.models.leave_one_out import held_out_novelty
from latejoin_core.models.moments import class_means
from latejoin_core.models.network import chunks
from latejoin_core.models.score_histograms import score_histograms
from latejoin_core.models.site_variation import left_out_log_distances
from latejoin_core.models.tuning import held_out_log_distances, temperature_losses, tried_rows
from latejoin_core.models.unit_space import Distances
from latejoin_core.session.messages import CalibrationReply, CentresRequest
from latejoin_core.session.readings import Confusions, Readings


def answer(site: EstablishedSite, request: CentresRequest) -> CalibrationReply:
    records, centres = site.records(request.schema), request.centres.without_units()
    labels, counted, screen = records.labels, site.name in centres.sites, centres.spaces[0]
    tried = tried_rows(len(labels), site.random(request))
    novelty, every = np.empty(len(labels)), np.arange(len(request.schema.classes))
    losses, held_out = [], []
    for fold, fitted in folds(site, request.schema, centres, np.arange(len(labels))):
        inside = site.name in fitted.sites
        for rows in (fold[part] for part in chunks(len(fold))):
            inputs = records.inputs(rows)
            novelty[rows] = held_out_novelty(fitted.spaces[0], inputs, labels[rows], inside, inside)
        if len(rows := np.intersect1d(fold, tried)):
            inputs, truth = records.inputs(rows), labels[rows]
            in_units = _in_units(site, request, rows, inputs, None if fitted is centres else fold)
            candidates = list(held_out_log_distances(fitted, inputs, truth, site.name, in_units))
            losses.append([temperature_losses(each, truth) for each in candidates])
            held_out.append(confusions(candidates, truth, every, request.schema))
    scores = score_histograms(novelty, labels, len(request.schema.classes))
    distances = np.zeros(0)
    if request.sites_differ and counted:
        own = own_moments(site, request.schema)
        distances = left_out_log_distances(screen.moments.without(own), own)
    held = reduce(np.add, held_out)
    others_alone = _others_alone(site, request, tried) if counted else held
    return CalibrationReply(
        site.introduction,
        scores,
        np.sum(losses, axis=0) * len(labels) / len(tried),
        left_out=np.array([distances.sum(), len(distances)]),
        readings=Readings(confusions=Confusions(held, others_alone)),
    )


def _in_units(
    site: EstablishedSite,
    request: CentresRequest,
    rows: np.ndarray,
    inputs: np.ndarray,
    out: np.ndarray | None,
) -> Distances:
    """Without the site's records at the places `out`, or else without each row in its turn."""
    space, labels = request.unit_space, site.records(request.schema).labels
    if not space:
        return {}
    drawn = drawn_records(site, request, space.units)
    if out is None or site.name not in space.sites:
        counted = ~drawn[rows] & (site.name in space.sites)
        return space.log_distances(inputs, labels[rows], counted)
    chosen = None if len(out) == len(labels) else np.isin(np.arange(len(labels)), out)
    own = unit_moments(site, request.schema, space.units, drawn, chosen)
    return space.log_distances_without(own, inputs)


def _others_alone(
    site: EstablishedSite, request: CentresRequest, rows: np.ndarray
) -> np.ndarray | None:
    """The confusions with the whole site left out, if two classes are then left."""
    schema, centres = request.schema, request.centres.without_units()
    moments = moments_without(site, schema, centres)
    kept = np.flatnonzero(moments.counts)
    if len(kept) < 2:
        return None
    others = centres.with_moments([moments.keeping(kept)])
    others = replace(others, sites=())
    records = site.records(schema)
    inputs, labels = records.inputs(rows), records.labels[rows]
    if not np.isin(labels, kept).any():
        # With no class in common, the counts serve only to pair this site's words with the
        # others'. That goes better once the site's own offset is taken out.
        ours = class_means(inputs, labels, len(schema.classes))[np.unique(labels)]
        inputs = inputs - ours.mean(axis=0) + others.spaces[0].moments.means.mean(axis=0)
    found = _in_units(site, request, rows, inputs, np.arange(len(records.labels)))
    in_units = {key: distances[:, kept] for key, distances in found.items()}
    # No record is among these moments, so none is taken out, and its label plays no part.
    candidates = held_out_log_distances(others, inputs, np.zeros_like(labels), site.name, in_units)
    return confusions(candidates, labels, kept, schema)
