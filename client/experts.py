"""`experts`: train the autoencoder of each class that the site holds."""

import numpy as np

from client.site import EstablishedSite, SiteRecords
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.models.network import represent
from latejoin_core.randomness import stream
from latejoin_core.session.messages import ExpertsReply, ExpertsRequest
from latejoin_core.training.recipe import Recipe


def answer(site: EstablishedSite, request: ExpertsRequest) -> ExpertsReply:
    from latejoin_core.training.autoencoders import train_experts

    records, recipe = site.records(request.schema), request.schema.recipe
    held = training_rows(site, records, recipe)
    trained = train_experts(
        [request.experts[label] for label in held],
        list(held.values()),
        lambda rows: represent(request.encoder, records.inputs(rows)),
        recipe.settings.expert_epochs,
        recipe,
        site.random(request),
        request.proximal_mu,
    )
    clipped = map(request.clipped, (request.experts[label] for label in held), trained)
    experts = dict(zip(map(str, held), clipped, strict=True))
    return ExpertsReply(site.introduction, len(records.labels), experts)


def training_rows(
    site: EstablishedSite, records: SiteRecords, recipe: Recipe
) -> dict[int, np.ndarray]:
    """The rows that train each class's expert. Never fewer than the site's policy asks."""
    held, random = records.rows_by_class(), stream(recipe.settings.seed, site.name, "set aside")
    for label, rows in held.items():
        recordings, places = np.unique(records.recordings[rows], return_inverse=True)
        kept = rows[np.isin(places, recipe.training_share(np.arange(len(recordings)), random))]
        if has_distinct(records.values, kept, site.policy.min_class_records):
            held[label] = kept
    return held
