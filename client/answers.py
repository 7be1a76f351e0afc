"""A site's answer to each step of a session."""

from collections.abc import Callable

import numpy as np

from client import held_out
from client.site import Site
from latejoin_core.models.calibration import score_quantiles
from latejoin_core.models.experts import median_error
from latejoin_core.models.gaussian import points_of
from latejoin_core.models.model import needed
from latejoin_core.models.moments import class_moments
from latejoin_core.models.network import represent
from latejoin_core.models.summaries import fisher_information, prototypes
from latejoin_core.randomness import stream
from latejoin_core.session.messages import Reply, Request
from latejoin_core.training.batches import base_epochs, batch_size, batches, visited_rows


def _random(site: Site, request: Request) -> np.random.Generator:
    exchange = request.exchange
    return stream(request.model.settings.seed, site.name, exchange.phase, exchange.round)


def _schema(site: Site, request: Request) -> Reply:
    return Reply(site.introduction, features=site.table.features)


def _scaling(site: Site, request: Request) -> Reply:
    return Reply(site.introduction, statistics=site.statistics(request.model))


def _base(site: Site, request: Request) -> Reply:
    from latejoin_core.training.classifier import train_classifier

    records, settings = site.records(request.model), request.model.settings
    count, random = len(records.labels), _random(site, request)
    size = batch_size(count, settings)
    steps = batches(np.arange(count), size, base_epochs(settings), settings, random)
    rows, places = visited_rows(steps, count)
    network = train_classifier(
        needed(request.model.network, "network"),
        records.inputs(rows),
        records.labels[rows],
        [places[step] for step in steps],
        settings.learning_rate,
    )
    return Reply(site.introduction, network=network)


def _experts(site: Site, request: Request) -> Reply:
    from latejoin_core.training.autoencoders import train_experts

    records, experts = site.records(request.model), needed(request.model.experts, "experts")
    held, settings = held_out.experts_rows(site, records, request.model), request.model.settings
    trained = train_experts(
        [experts.autoencoders[label] for label in held],
        list(held.values()),
        lambda rows: represent(experts.encoder, records.inputs(rows)),
        settings.expert_epochs,
        settings,
        _random(site, request),
    )
    return Reply(site.introduction, experts=tuple(trained))


def _medians(site: Site, request: Request) -> Reply:
    records, experts = site.records(request.model), needed(request.model.experts, "experts")
    medians = [
        median_error(experts.autoencoders[label], represent(experts.encoder, records.inputs(rows)))
        for label, rows in records.rows_by_class().items()
    ]
    return Reply(site.introduction, medians=np.array(medians))


def _quantiles(site: Site, request: Request) -> Reply:
    if request.model.settings.method == "adaptive":
        return Reply(site.introduction, held_out=held_out.experts_scores(site, request.model))
    scores = request.model.novelty(site.records(request.model).inputs())
    quantiles = score_quantiles(scores, request.model.settings.quantile)
    return Reply(site.introduction, quantiles=quantiles)


def _summaries(site: Site, request: Request) -> Reply:
    records, network = site.records(request.model), request.model.network
    inputs, allowed = records.inputs(), site.policy.releases
    means = fisher = moments = None
    if network and "prototypes" in allowed:
        means = prototypes(represent(network.encoder, inputs), records.labels)
    if network and "fisher" in allowed:
        fisher = fisher_information(network, inputs, records.labels)
    if "moments" in allowed:
        spaces, classes = points_of(network and network.encoder, inputs), len(request.model.classes)
        moments = tuple(class_moments(points, records.labels, classes) for points in spaces)
    return Reply(site.introduction, prototypes=means, fisher=fisher, moments=moments)


def _trials(site: Site, request: Request) -> Reply:
    losses = held_out.try_shrinkages(site, request.model, _random(site, request))
    return Reply(site.introduction, losses=losses)


def _calibration(site: Site, request: Request) -> Reply:
    scores, losses = held_out.calibrate(site, request.model, _random(site, request))
    return Reply(site.introduction, held_out=scores, losses=losses)


def _close(site: Site, request: Request) -> Reply:
    if site.closed:
        site.closed.touch()
    return Reply(site.introduction)


ANSWERS: dict[str, Callable[[Site, Request], Reply]] = {
    "schema": _schema,
    "scaling": _scaling,
    "base": _base,
    "experts": _experts,
    "medians": _medians,
    "quantiles": _quantiles,
    "summaries": _summaries,
    "trials": _trials,
    "calibration": _calibration,
    "close": _close,
}
