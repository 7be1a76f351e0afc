"""A site's moments in the random units."""

import numpy as np

from client.folds import own_moments
from client.site import EstablishedSite
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import Moments, ThinMoments
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.randomness import stream
from latejoin_core.schema import Schema
from latejoin_core.session.enough_records import seen_together, thin_classes
from latejoin_core.session.messages import CentresRequest

# A site's moments in the units are thin if it has no more records than this share of the units,
THIN_WIDTH = 1 / 2
# and than this share of all records: taking thin moments out leaves the ridge as it was.
THIN_SHARE = 1 / 8


def drawn_records(site: EstablishedSite, request: CentresRequest, units: RandomUnits) -> np.ndarray:
    """(records,) True in a class whose mean in the units could be solved for its records."""
    pooled = request.centres.spaces[0].moments.counts
    counts = seen_together(site.introduction, request.schema, pooled)
    return thin_classes(counts, units.features, units.width)[site.records(request.schema).labels]


def unit_moments(
    site: EstablishedSite,
    schema: Schema,
    units: RandomUnits,
    drawn: np.ndarray,
    chosen: np.ndarray | None = None,
) -> Moments | ThinMoments:
    """The same in whichever round they are computed. `chosen` keeps only some records' share."""
    labels = site.records(schema).labels
    if len(labels) <= min(THIN_WIDTH * units.width, THIN_SHARE * schema.counts.sum()):
        rows = slice(None) if chosen is None else chosen
        points = units.encode(_inputs(site, schema, drawn)[rows])
        return ThinMoments.of(points, labels[rows], len(schema.classes))
    if len(labels) > units.most_records:  # fewer are not worth the memory
        return site.memoized(_full_moments, schema, units, drawn, chosen)
    return _full_moments(site, schema, units, drawn, chosen)


def _full_moments(
    site: EstablishedSite,
    schema: Schema,
    units: RandomUnits,
    drawn: np.ndarray,
    chosen: np.ndarray | None,
) -> Moments:
    labels = site.records(schema).labels
    random = stream(schema.settings.seed, site.name, "units")
    return units.moments(_inputs(site, schema, drawn), labels, len(schema.classes), random, chosen)


def _inputs(site: EstablishedSite, schema: Schema, drawn: np.ndarray) -> np.ndarray:
    """The `drawn` ones are made up from the site's moments in the inputs, which have left."""
    records = site.records(schema)
    if not drawn.any():
        return records.inputs()
    held, places = np.unique(records.labels, return_inverse=True)
    gaussian = Gaussian.shrunk(own_moments(site, schema).keeping(held))
    inputs = records.inputs().copy()
    inputs[drawn] = gaussian.draws(places[drawn], stream(schema.settings.seed, site.name, "drawn"))
    return inputs
