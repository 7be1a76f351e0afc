"""`base`: train the shared classifier on the site's records."""

import numpy as np

from client.site import EstablishedSite
from latejoin_core.session.messages import BaseReply, BaseRequest
from latejoin_core.training.augmentation import augmented
from latejoin_core.training.recipe import visited_rows


def answer(site: EstablishedSite, request: BaseRequest) -> BaseReply:
    from latejoin_core.training.classifier import train_classifier

    records, recipe = site.records(request.schema), request.schema.recipe
    count, random = len(records.labels), site.random(request)
    training = np.flatnonzero(~site.held_back(records, request.schema.settings))
    steps = recipe.base_batches(training, random)
    rows, places = visited_rows(steps, count)
    inputs, labels = records.inputs(rows), records.labels[rows]
    steps = [places[step] for step in steps]
    if recipe.augmented:
        inputs, labels, steps = augmented(inputs, labels, steps, random)
    rate = recipe.base_rate_factor * recipe.settings.learning_rate
    network = train_classifier(request.network, inputs, labels, steps, rate, request.proximal_mu)
    return BaseReply(site.introduction, count, request.clipped(request.network, network))
