"""Choosing the groups and their number: propose many partitions, refine each, keep the best."""

from dataclasses import dataclass, replace

import numpy as np

from onboarding.discovery.partition import Partition, Sample, refine
from onboarding.discovery.proposals import VIEWS, Tree
from onboarding.discovery.stability import stability

PATIENCE = 4  # counts tried beyond the best so far
MOST_BRANCHES = 64  # bounds the time spent on a pool that keeps dividing


@dataclass(frozen=True)
class Cut:
    """A partition, and the proposal that led to it."""

    partition: Partition
    tree: Tree
    branches: int
    only_named: bool
    count: int | None

    def stabilities(self, random: np.random.Generator) -> list[float]:
        """Propose in the same way from part of the records, and see whether each group returns."""
        sample = self.partition.sample

        def regroup(rows: np.ndarray) -> np.ndarray:
            part = replace(
                sample,
                points=sample.points[rows],
                ranks=sample.ranks[rows],
                weights=sample.weights[rows],
                p_values=sample.p_values[rows],
                given=sample.given[rows],
                least=max(2, sample.least * len(rows) // len(sample.ranks)),
            )
            tree = Tree.grown(part, self.tree.view, self.tree.candidate_count)
            labels = tree.cut(self.branches, self.only_named)
            return groups_of(refine(part, labels, keep_groups=self.count is not None))

        return stability(groups_of(self.partition), regroup, random)


def groups_of(partition: Partition) -> np.ndarray:
    """Each record's group from 0, or −1 for a known class."""
    return np.maximum(partition.labels - partition.sample.known, -1)


def search(
    sample: Sample, candidate_counts: list[int], count: int | None, only_named: bool
) -> Cut | None:
    """The sound partition of best silhouette that has a group, or `count` of them.

    `candidate_counts` are guesses at how many of the most novel records are new. With
    `only_named`, no group opens but those of an engineer's labels.
    """
    trees = [
        Tree.grown(sample, view, candidate_count)
        for candidate_count in candidate_counts
        for view in VIEWS
    ]
    best: Cut | None = None
    tried: set[bytes] = set()
    branches, last = 1, max(count or 0, sample.named, 2) + PATIENCE
    while branches <= last:
        for tree in trees:
            labels = tree.cut(branches, only_named)
            if labels.tobytes() in tried:
                continue
            tried.add(labels.tobytes())
            for partition in _refined(sample, labels, count):
                if best is None or _standing(partition) > _standing(best.partition):
                    best = Cut(partition, tree, branches, only_named, count)
        if best and count is None:
            last = max(last, min(best.partition.groups + PATIENCE, MOST_BRANCHES))
        branches += 1
    return best


def _refined(sample: Sample, labels: np.ndarray, count: int | None) -> list[Partition]:
    """What the proposal leads to, if that may be chosen."""
    if count is None:
        partition = refine(sample, labels)
        return [partition] if partition.groups and partition.sound else []
    proposed = len(np.unique(labels[labels >= sample.known]))
    partition = refine(sample, labels, keep_groups=proposed == count)
    return [partition] if partition.groups == count else []


def _standing(partition: Partition) -> tuple[bool, float]:
    return not partition.too_small.any(), partition.silhouette
