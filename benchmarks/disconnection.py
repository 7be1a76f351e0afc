"""What it costs to lose one of three sites for good, phase by phase.

python -m benchmarks.disconnection DATA_FOLDER [SEEDS]
"""

import sys
import warnings
from pathlib import Path
from typing import Literal

import pandas as pd

import latejoin
from benchmarks.datasets import DATASETS, SEEDS, TRACKS, Split, split
from latejoin_core.errors import LatejoinWarning
from latejoin_core.evaluation.scoring import evaluate
from latejoin_core.session.schedule import rounds_by_phase
from latejoin_core.settings import Settings
from latejoin_core.tables import read_table

LOSSES = {
    "Never": None,
    "`schema`": "site-c:schema:1",
    "`scaling`": "site-c:scaling:1",
    "`base`, round 11 of 20": "site-c:base:11",
    "`experts`, half way": "site-c:experts:{}",
    "`thresholds`": "site-c:thresholds:1",
    "`summaries`": "site-c:summaries:1",
}


def measure(
    data: Split, method: Literal["adaptive", "paper"], outage: str | None, seed: int
) -> dict[str, float | None]:
    rounds = rounds_by_phase(Settings(method=method))["experts"]
    outage = outage and outage.format(rounds // 2 + 1)
    base = latejoin.federate(
        data.sites, method=method, engine="inprocess", seed=seed, disconnect=outage
    )
    expanded = latejoin.onboard(base, data.pool.drop(columns="label"), seed=seed).bundle
    test = read_table(data.test, label="label", features=base.features)
    after = evaluate(expanded, test)
    familiar = base.predict(data.test[data.test.label.isin(data.old)])
    return {
        "base": evaluate(base, test).old_accuracy,
        "accept": 1 - familiar.unfamiliar.mean(),
        "old": after.old_accuracy,
        "new": after.new_accuracy,
    }


def show(results: pd.DataFrame) -> None:
    """The unbroken session's means, then each loss's paired change and its standard error."""
    print(f"| Site lost from | {' | '.join(results.columns)} |\n|---|---|---|---|---|")
    unbroken = results.loc["Never"]
    print(f"| Never | {' | '.join(f'{mean:.3f}' for mean in unbroken.mean())} |")
    for loss in list(LOSSES)[1:]:
        change = results.loc[loss] - unbroken
        cells = (f"{change[name].mean():+.3f} ± {change[name].sem():.3f}" for name in change)
        print(f"| {loss} | {' | '.join(cells)} |".replace(" -0", " −0"), flush=True)


def main(folder: Path, seeds: int) -> None:
    warnings.simplefilter("ignore", LatejoinWarning)
    splits = {
        (name, seed): split(load(folder), TRACKS["few"], seed)
        for name, load in DATASETS.items()
        for seed in SEEDS[:seeds]
    }
    for method in ("adaptive", "paper"):
        results = {
            (loss, name, seed): measure(data, method, outage, seed)
            for loss, outage in LOSSES.items()
            for (name, seed), data in splits.items()
        }
        print(f"\n`{method}`, {len(splits)} sessions a row\n")
        show(pd.DataFrame.from_dict(results, orient="index").sort_index())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3)
