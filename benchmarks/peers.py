"""Screening and grouping beside what a user might install instead. Needs the `peers` extra.

python -m benchmarks.peers DATA_FOLDER [--track few plenty] [--data drive] [--docs]

The peers get more than latejoin does: detectors every site's records, and clusterings a pool from
which every familiar record has been removed.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from finch import FINCH
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from pyod.models.ocsvm import OCSVM
from pytorch_ood import detector as ood
from sklearn.cluster import HDBSCAN
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score, silhouette_score
from sklearn.preprocessing import StandardScaler

import latejoin
from benchmarks.datasets import DATASETS, SEEDS, TRACKS, Split, split
from benchmarks.pages import DOCS, fill, markdown
from latejoin._study.matching import one_to_one_share
from latejoin_core.models.network import Network

NEIGHBOURS = 5  # PyOD's default; pytorch-ood's 50 is more than a class has records
COMPONENTS = 5
# The default method screens and groups without the experts or a retrained network: this saves time.
UNUSED: dict[str, Any] = {"expert_rounds": 1, "adaptation_rounds": 1}
PYOD = {
    "kNN": KNN,
    "LOF": LOF,
    "one-class SVM": OCSVM,
    "isolation forest": lambda: IForest(random_state=0),
    "ECOD": ECOD,
}
PYTORCH_OOD = {
    "Mahalanobis": lambda: ood.Mahalanobis(None),
    "kNN": lambda: ood.KNN(None, k=NEIGHBOURS),
}

Embedding = Callable[[pd.DataFrame], np.ndarray]


def standardizer(case: Split) -> Embedding:
    scaler = StandardScaler().fit(pd.concat(case.sites).drop(columns="label"))
    return lambda table: scaler.transform(table.drop(columns="label"))


def last_hidden_layer(base: latejoin.Bundle) -> Embedding:
    """Where pytorch-ood's detectors usually work."""
    network, scaler = base.model.parts[Network], base.model.scaler
    return lambda table: network.activations(scaler.transform(table[base.features].to_numpy()))[-2]


def ood_scores(name: str, known: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """In double precision, since its Mahalanobis inverts a scatter that may be singular."""
    torch.set_default_dtype(torch.float64)
    try:
        fitted = PYTORCH_OOD[name]().fit_features(
            torch.tensor(known).double(), torch.tensor(labels)
        )
        return fitted.predict_features(torch.tensor(test).double()).numpy().ravel()
    finally:
        torch.set_default_dtype(torch.float32)


def screening(case: Split, base: latejoin.Bundle) -> dict[str, float]:
    """ROC-AUC for telling the test set's new classes from its old ones."""
    known, standardized = pd.concat(case.sites), standardizer(case)
    scores = {"latejoin": base.predict(case.test.drop(columns="label")).novelty.to_numpy()}
    for name, build in PYOD.items():
        fitted = build().fit(standardized(known))
        scores[f"PyOD {name}"] = fitted.decision_function(standardized(case.test))
    labels = pd.factorize(known.label)[0]
    for name in PYTORCH_OOD:
        for space, embed in (("inputs", standardized), ("last layer", last_hidden_layer(base))):
            own = ood_scores(name, embed(known), labels, embed(case.test))
            scores[f"pytorch-ood {name}, {space}"] = own
    novel = case.test.label.isin(case.new)
    return {name: roc_auc_score(novel, own) for name, own in scores.items()}


def finch_groups(points: np.ndarray) -> np.ndarray:
    """FINCH gives a hierarchy. This is its level with the best silhouette."""
    levels = FINCH(points)[0].T
    several = [level for level in levels if level.max() > 0]
    return max(several, key=lambda level: silhouette_score(points, level), default=levels[0])


def our_groups(base: latejoin.Bundle, pool: pd.DataFrame, seed: int) -> np.ndarray:
    result = latejoin.onboard(base, pool.drop(columns="label"), seed=seed)
    names = [group.name for group in (*result.groups, *result.undecided)]
    return pd.Index(names).get_indexer(result.assignments.group)


def grouping(case: Split, base: latejoin.Bundle, seed: int) -> dict[str, float]:
    """The share of the pool's new records that are grouped rightly, named one to one."""
    novel = case.pool.label.isin(case.new).to_numpy()
    late = case.pool[novel]
    inputs = standardizer(case)(late)
    components = PCA(COMPONENTS, random_state=0).fit_transform(inputs)
    groups = {
        "latejoin, whole pool": our_groups(base, case.pool, seed)[novel],
        "latejoin": our_groups(base, late, seed),
    }
    for name, cluster in (("HDBSCAN", HDBSCAN(copy=True).fit_predict), ("FINCH", finch_groups)):
        groups |= {f"{name}, inputs": cluster(inputs), f"{name}, components": cluster(components)}
    truth = late.label.to_numpy(dtype=object)
    return {name: one_to_one_share(own, truth, case.new) for name, own in groups.items()}


def measure(
    folder: Path, track: str, names: list[str], seeds: list[int]
) -> dict[str, pd.DataFrame]:
    """For each stage, a row for each contender and a column for each data set and seed."""
    runs: dict[str, dict] = {"screening": {}, "grouping": {}}
    for name in names:
        data = DATASETS[name](folder)
        for seed in seeds:
            case = split(data, TRACKS[track], seed)
            base = latejoin.federate(case.sites, engine="inprocess", seed=seed, **UNUSED)
            runs["screening"][name, seed] = screening(case, base)
            runs["grouping"][name, seed] = grouping(case, base, seed)
    return {stage: pd.DataFrame(own) for stage, own in runs.items()}


def ranking(runs: pd.DataFrame, title: str) -> pd.DataFrame:
    """Means over the seeds, the best of each column in bold."""
    means = runs.T.groupby(level=0, sort=False).mean().T.assign(mean=runs.mean(axis=1))
    cells = means.map("{:.3f}".format)
    cells = cells.mask(means.round(3) == means.round(3).max(), "**" + cells + "**")
    cells["standard error"] = runs.T.groupby(level=1).mean().sem().map("{:.3f}".format)
    order = means["mean"].sort_values(ascending=False).index
    return cells.loc[order].rename_axis(title).reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--track", nargs="+", choices=("few", "plenty"), default=["few"])
    parser.add_argument("--data", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(SEEDS))
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/accuracy.md")
    asked = parser.parse_args()
    if asked.docs and asked.track != ["few"]:
        parser.error("docs/accuracy.md has the `few` track alone")
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    for track in asked.track:
        for stage, runs in measure(asked.folder, track, asked.data, asked.seeds).items():
            table = ranking(runs, f"{stage.capitalize()}, `{track}`")
            print(markdown(table), end="\n\n", flush=True)
            if asked.docs:
                fill(DOCS / "accuracy.md", {f"peers-{stage}": markdown(table.iloc[:, [0, -2, -1]])})


if __name__ == "__main__":
    main()
