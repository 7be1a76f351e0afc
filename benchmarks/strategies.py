"""Flower's strategies on uneven sites that drop out: python -m benchmarks.strategies DATA_FOLDER

Of each class, 45 records are shared among ten sites by Dirichlet 0.1.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import pandas as pd

import latejoin
from benchmarks.datasets import DATASETS, SEEDS, Split, Track, split
from latejoin_core.evaluation.partitions import partition
from latejoin_core.models.network import Network
from latejoin_core.settings import STRATEGIES

SITES, SCHEME, DROPOUT = 10, "dirichlet:0.1", 0.3
TRACK = Track(15, 0, 0, arrivals=0)


def measure(case: Split, strategy: str, seed: int) -> dict[str, float]:
    sites = partition(pd.concat(case.sites, ignore_index=True), "label", SCHEME, SITES, seed)
    bundle = latejoin.federate(
        list(sites.values()),
        engine="inprocess",
        seed=seed,
        strategy=strategy,
        dropout=DROPOUT,
        expert_rounds=5,  # they play no part in a decision
    )
    test = case.test[case.test.label.isin(case.old)]
    deciders = {"Network": latejoin.Bundle(bundle.model.deciding_by(Network)), "Bundle": bundle}
    return {
        name: (each.predict(test).prediction == test.label).mean()
        for name, each in deciders.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    sets = [load(options.folder) for load in DATASETS.values()]
    cases = [
        (split(data, TRACK, seed), seed) for data, seed in product(sets, SEEDS[: options.seeds])
    ]
    print(
        "| Strategy | Network | Against FedAvg | Bundle | Against FedAvg |\n|---|---|---|---|---|"
    )
    results: dict[str, pd.DataFrame] = {}
    for strategy in STRATEGIES:
        own = results[strategy] = pd.DataFrame(
            measure(case, strategy, seed) for case, seed in cases
        )
        gain = own - results["fedavg"]
        cells = (
            f"{own[name].mean():.3f} | {gain[name].mean():+.3f} ± {gain[name].sem():.3f}"
            for name in own
        )
        print(f"| `{strategy}` | {' | '.join(cells)} |".replace(" -0", " −0"), flush=True)


if __name__ == "__main__":
    main()
