"""A sweep of outages, beside the same sessions one by one."""

import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import latejoin
from benchmarks.speed.measuring import Row, seconds_of
from latejoin_core.evaluation.datasets import Shares, deal, welds


def sweep(folder: Path) -> Iterator[Row]:
    """Each of three sites is lost in each phase, for one round and to the end."""
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    split = deal(welds(), Shares(), seed=0)
    latejoin.federate(split.sites, engine="inprocess")  # imports
    for method in ("adaptive", "paper"):
        yield _row(split.sites, split.test, method)


def _row(sites: dict[str, pd.DataFrame], test: pd.DataFrame, method: Any) -> Row:
    frames = []
    ours = seconds_of(lambda: frames.append(latejoin.rehearse(sites, test, seeds=1, method=method)))
    accuracies = []

    def one_by_one() -> None:
        for flags in frames[0]["flags"]:
            outages = [word for word in shlex.split(flags) if ":" in word]
            bundle = latejoin.federate(sites, method=method, engine="inprocess", disconnect=outages)
            accuracies.append(latejoin.evaluate(bundle, test).accuracy)

    singly = seconds_of(one_by_one)
    same = "the same" if accuracies == frames[0].accuracy.tolist() else "other"
    return Row(
        f"A rehearsal of {len(accuracies)} sessions of `{method}`, imports aside",
        f"{ours:.1f} s; {same} accuracies",
        f"one by one, {singly:.1f} s",
        f"{ours / singly:.2f} times",
    )
