"""A site tries the model that it was sent on its own records. Only a mean and counts leave."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from client.site import EstablishedSite
from latejoin_core.models.experts import expert_errors
from latejoin_core.models.network import Network, represent, softmax
from latejoin_core.models.tuning import tried_rows
from latejoin_core.randomness import stream
from latejoin_core.schema import Schema
from latejoin_core.session.messages import (
    BaseRequest,
    ExpertsRequest,
    Request,
    SummariesRequest,
)
from latejoin_core.session.readings import Confusions, Readings

LOSS_RECORDS = 256  # the same ones each round: enough for a curve, and far cheaper than training
LEAST_PROBABILITY = 1e-30  # keeps the loss of a diverged network finite


def readings(site: EstablishedSite, request: Request) -> Readings | None:
    match request:
        case BaseRequest():
            return _of_network(site, request.schema, request.network)
        case ExpertsRequest():
            return _of_experts(site, request)
        case SummariesRequest(network=Network() as network):
            found = _of_network(site, request.schema, network)
            return replace(found, confusions=_network_confusions(site, request.schema, network))
    return None


def _sample(
    site: EstablishedSite, schema: Schema, allowed: np.ndarray, most: int | None = None
) -> np.ndarray:
    rows, random = np.flatnonzero(allowed), stream(schema.settings.seed, site.name, "readings")
    return rows[
        random.choice(len(rows), min(len(rows), most), False)
        if most
        else tried_rows(len(rows), random)
    ]


def _of_network(site: EstablishedSite, schema: Schema, network: Network) -> Readings:
    records = site.records(schema)
    held = site.held_back(records, schema.settings)
    rows, tested = _sample(site, schema, ~held, LOSS_RECORDS), _sample(site, schema, held)
    chances = softmax(network.logits(records.inputs(rows)))
    own = np.fmax(chances[np.arange(len(rows)), records.labels[rows]], LEAST_PROBABILITY)
    said = network.logits(records.inputs(tested)).argmax(axis=1)
    return Readings(
        float(-np.log(own).mean()), len(tested), int(sum(said == records.labels[tested]))
    )


def _of_experts(site: EstablishedSite, request: ExpertsRequest) -> Readings:
    """The mean squared error of each record's own expert."""
    records = site.records(request.schema)
    rows = _sample(site, request.schema, records.labels >= 0, LOSS_RECORDS)
    points, labels = represent(request.encoder, records.inputs(rows)), records.labels[rows]
    errors = (
        expert_errors([request.experts[label]], points[labels == label]).sum()
        for label in np.unique(labels)
    )
    loss = float(sum(errors) / points.size)
    return Readings(loss if np.isfinite(loss) else None)


def _network_confusions(site: EstablishedSite, schema: Schema, network: Network) -> Confusions:
    records = site.records(schema)
    held = site.held_back(records, schema.settings)

    def counted(rows: np.ndarray) -> np.ndarray:
        misfits = -network.logits(records.inputs(rows))
        return confusions([misfits], records.labels[rows], np.arange(len(schema.classes)), schema)

    tested, trained = (_sample(site, schema, part) for part in (held, ~held))
    return Confusions(counted(tested) if len(tested) else None, trained=counted(trained))


def confusions(
    candidates: Iterable[np.ndarray], labels: np.ndarray, columns: np.ndarray, schema: Schema
) -> np.ndarray:
    """Each candidate has a misfit for each record and each of the classes in `columns`."""
    classes = len(schema.classes)
    pairs = (labels * classes + columns[misfits.argmin(axis=1)] for misfits in candidates)
    counts = [np.bincount(each, minlength=classes**2) for each in pairs]
    return np.array(counts, dtype=np.int32).reshape(-1, classes, classes)
