"""The study that section 8 asks for: each stage against its alternatives, then the best chained."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import silhouette_score

from latejoin._study.expanders import ADAPTIVE, expanded, method_of
from latejoin._study.experiments import chain_outcome, onboarded
from latejoin._study.matching import grouping_outcome, one_to_one_share
from latejoin._study.screens import screened
from latejoin._study.trial import Row, Trial, labels_of
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import represent
from latejoin_core.randomness import stream
from latejoin_core.settings import Settings
from onboarding.discovery.density import density_groups, principal_components
from onboarding.discovery.outcome import UNASSIGNED

PAPER_CHAIN = ("experts", "dbscan", "dual")
LINK = "+"  # between the stages in a chain's name
MOST_MEANS = 10


def hdbscan_groups(points: np.ndarray, settings: Settings, _: np.random.Generator) -> np.ndarray:
    return HDBSCAN(min_cluster_size=settings.neighbours, copy=True).fit_predict(points)


def kmeans_groups(points: np.ndarray, _: Settings, random: np.random.Generator) -> np.ndarray:
    """The count with the best silhouette."""
    seed, distinct = int(random.integers(2**31)), len(np.unique(points, axis=0))
    counts = range(2, min(MOST_MEANS + 1, distinct))
    found = [KMeans(count, n_init=4, random_state=seed).fit_predict(points) for count in counts]
    together = np.zeros(len(points), dtype=np.intp)
    return max(found, key=lambda groups: silhouette_score(points, groups), default=together)


IN_COMPONENTS = {"dbscan": density_groups, "hdbscan": hdbscan_groups, "k-means": kmeans_groups}
GROUPINGS = (*IN_COMPONENTS, ADAPTIVE)


def grouped(trial: Trial, grouping: str, flagged: np.ndarray) -> np.ndarray:
    """A group or a negative number for each of the pool's flagged records."""
    arrival, settings = trial.arrival(method_of(grouping)), trial.settings
    if flagged.sum() < settings.neighbours:
        return np.full(flagged.sum(), UNASSIGNED)
    if grouping == ADAPTIVE:
        labels, _ = onboarded(replace(arrival, pool=arrival.pool.take(flagged)))
        return labels - len(arrival.base.classes)
    encoder = arrival.model.parts[Experts].encoder
    points = principal_components(represent(encoder, arrival.inputs[flagged]), settings.components)
    return IN_COMPONENTS[grouping](points, settings, stream(settings.seed, "discover"))


def grouping(trial: Trial, option: str) -> list[Row]:
    """Grouping alone: it gets exactly the late classes' records, as from a perfect screen."""
    truth = labels_of(trial.pool)
    novel = np.isin(truth, trial.late)
    groups, truth = grouped(trial, option, novel), truth[novel]
    row = {"matched": one_to_one_share(groups, truth, trial.late)}
    unassigned = {"unassigned": int((groups < 0).sum())}
    return [{**row, **grouping_outcome(groups, truth, trial.late), **unassigned}]


def chain(trial: Trial, stages: str) -> list[Row]:
    """The autonomous procedure with any screen, grouping and configuration."""
    screen, option, configuration = stages.split(LINK)
    _, flagged = screened(trial.arrival(method_of(screen)), screen)
    groups, arrival = grouped(trial, option, flagged), trial.arrival(method_of(configuration))
    labels = arrival.model.logits(arrival.inputs).argmax(axis=1)
    labels[flagged] = np.where(groups < 0, UNASSIGNED, groups + len(arrival.base.classes))
    return [chain_outcome(arrival, labels, expanded(arrival, configuration, labels))]
