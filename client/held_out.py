"""A site scores its records as if they were unseen. Only sums and quantiles of the scores leave."""

import numpy as np

from client.site import Records, Site
from latejoin_core.models.calibration import HeldOutScores, training_share
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.models.gaussian import remoteness_from
from latejoin_core.models.leave_one_out import LeftOut, held_out_novelty
from latejoin_core.models.model import Model, needed
from latejoin_core.models.network import chunks
from latejoin_core.models.tuning import MOST_TRIED, sharpness_losses, shrinkage_losses
from latejoin_core.randomness import stream


def experts_rows(site: Site, records: Records, model: Model) -> dict[int, np.ndarray]:
    """The rows that train each class's expert. Never fewer than the site's policy asks."""
    held = records.rows_by_class()
    if model.settings.method == "paper":
        return held
    random = stream(model.settings.seed, site.name, "set aside")
    for label, rows in held.items():
        kept = training_share(rows, random)
        if has_distinct(records.values, kept, site.policy.min_class_records):
            held[label] = kept
    return held


def experts_scores(site: Site, model: Model) -> HeldOutScores:
    """A site too small to set any record aside scores those that it trained on."""
    records = site.records(model)
    every = np.arange(len(records.labels))
    rows = np.setdiff1d(every, np.concatenate(list(experts_rows(site, records, model).values())))
    rows = rows if len(rows) else every
    return HeldOutScores.of(model.novelty(records.inputs(rows)), records.labels[rows])


def try_shrinkages(site: Site, model: Model, random: np.random.Generator) -> np.ndarray:
    """Summed losses, (spaces, shrinkages, sharpnesses)."""
    records, gaussians = site.records(model), needed(model.gaussians, "moments")
    rows, counted = _tried_rows(records, random), site.name in gaussians.sites
    losses = [
        shrinkage_losses(space.moments, points, records.labels[rows], counted)
        for space, points in zip(
            gaussians.spaces, gaussians.points(records.inputs(rows)), strict=True
        )
    ]
    return np.array(losses) * len(records.labels) / len(rows)


def calibrate(
    site: Site, model: Model, random: np.random.Generator
) -> tuple[HeldOutScores, np.ndarray]:
    """The held-out novelty of every record, and the summed loss at each sharpness."""
    records, gaussians = site.records(model), needed(model.gaussians, "moments")
    labels, counted, screen = records.labels, site.name in gaussians.sites, gaussians.spaces[0]
    novelty = [
        held_out_novelty(screen, records.inputs(rows), labels[rows], counted, counted)
        for rows in chunks(len(labels))
    ]
    tried = _tried_rows(records, random)
    distances = [
        LeftOut.of(space, points, labels[tried], counted, counted).distances
        for space, points in zip(
            gaussians.spaces, gaussians.points(records.inputs(tried)), strict=True
        )
    ]
    losses = sharpness_losses(remoteness_from(distances), labels[tried]) * len(labels) / len(tried)
    return HeldOutScores.of(np.concatenate(novelty), labels), losses


def _tried_rows(records: Records, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.permutation(len(records.labels))[:MOST_TRIED])
