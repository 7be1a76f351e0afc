"""The paper's discovery: flag what the experts cannot explain, then PCA and DBSCAN on φ."""

import numpy as np

from latejoin_core.models.experts import Experts
from latejoin_core.models.network import represent
from latejoin_core.predictor import Predictor
from latejoin_core.settings import Settings
from onboarding.discovery.outcome import UNASSIGNED, Discovery
from onboarding.discovery.sampling import MOST_JUDGED
from onboarding.discovery.stability import stability


def discover_by_density(
    model: Predictor, inputs: np.ndarray, random: np.random.Generator
) -> Discovery:
    """Accepted records get the base model's label. Flagged ones get a group, or none."""
    settings = model.settings
    flagged = np.flatnonzero(model.novelty(inputs) > model.threshold)
    labels = model.logits(inputs).argmax(axis=1)
    labels[flagged] = UNASSIGNED
    if not len(flagged):
        return Discovery(labels, (), (), "no record was flagged as unfamiliar")
    if len(flagged) < settings.neighbours:
        reason = f"only {len(flagged)} were flagged, and a group takes {settings.neighbours}"
        return Discovery(labels, (), (), reason)
    representations = represent(model.parts[Experts].encoder, inputs[flagged])
    points = principal_components(representations, settings.components)
    groups = density_groups(points, settings, random)
    labels[flagged] = np.where(groups == UNASSIGNED, UNASSIGNED, groups + len(model.classes))
    stable = stability(groups, lambda rows: density_groups(points[rows], settings, random), random)
    reason = f"the {len(flagged)} flagged records form no group"
    return Discovery(labels, (None,) * len(stable), tuple(stable), reason)


def principal_components(points: np.ndarray, count: int) -> np.ndarray:
    centred = points - points.mean(axis=0, dtype=np.float64)
    _, axes = np.linalg.eigh(centred.T @ centred)
    return centred @ axes[:, ::-1][:, :count]


def density_groups(
    points: np.ndarray, settings: Settings, random: np.random.Generator
) -> np.ndarray:
    """DBSCAN's groups, numbered from the largest, or UNASSIGNED.

    The radius is a percentile of the distances to the `neighbours`-th neighbour, itself counted.
    Of very many points a sample is clustered, and the rest join a core point within the radius.
    """
    from scipy.spatial import KDTree
    from sklearn.cluster import DBSCAN

    if len(points) < settings.neighbours:
        return np.full(len(points), UNASSIGNED)
    # DBSCAN's neighbour lists can grow with the square of the records.
    chosen = np.sort(random.permutation(len(points))[:MOST_JUDGED])
    sample = points[chosen]
    distances = KDTree(sample).query(sample, k=[settings.neighbours])[0]
    # The margin keeps a point that lies exactly on the radius inside it, whatever the rounding.
    radius = np.percentile(distances, settings.radius_percentile) * (1 + 1e-9) + 1e-12
    found = DBSCAN(eps=radius, min_samples=settings.neighbours, algorithm="kd_tree").fit(sample)
    groups = found.labels_
    if len(sample) < len(points):
        cores, places = np.unique(found.components_, axis=0, return_index=True)
        _, nearest = KDTree(cores).query(points, distance_upper_bound=radius)
        groups = np.append(found.labels_[found.core_sample_indices_[places]], UNASSIGNED)[nearest]
    ranks = np.argsort(np.argsort(-np.bincount(groups[groups >= 0]), kind="stable"))
    return np.append(ranks, UNASSIGNED)[groups]
