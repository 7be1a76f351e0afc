"""`base`: train the shared classifier on the site's records."""

import numpy as np

from client.site import Site
from latejoin_core.session.messages import BaseReply, BaseRequest
from latejoin_core.training.recipe import visited_rows


def answer(site: Site, request: BaseRequest) -> BaseReply:
    from latejoin_core.training.classifier import train_classifier

    records, recipe = site.records(request.schema), request.schema.recipe
    count, random = len(records.labels), site.random(request)
    training = np.flatnonzero(~site.held_back(records, request.schema.settings))
    steps = recipe.batches(training, recipe.batch_size(count), recipe.base_epochs, random)
    rows, places = visited_rows(steps, count)
    network = train_classifier(
        request.network,
        records.inputs(rows),
        records.labels[rows],
        [places[step] for step in steps],
        recipe.settings.learning_rate,
        request.proximal_mu,
    )
    return BaseReply(site.introduction, count, network)
