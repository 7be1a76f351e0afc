"""Running a benchmark's trials over data sets and seeds, and stating their figures."""

import argparse
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

import latejoin
from benchmarks.datasets import SEEDS
from benchmarks.pages import markdown
from benchmarks.scoreboard import Row

Sources = Mapping[str, Callable[[Path], Any]]  # how to read each data set from the data folder
Trials = Mapping[str, tuple[Callable[..., Row], Sources]]


def command_line(about: str, trials: Trials) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("trials", nargs="*", default=list(trials), help=", ".join(trials))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:8])
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/accuracy.md")
    return parser


def measured(
    trials: Trials, chosen: argparse.Namespace, *more: object
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each chosen trial's runs, printed as they end. A trial takes the data, a seed and `more`."""
    for name in chosen.trials:
        trial, sources = trials[name]
        datasets = {title: source(chosen.folder) for title, source in sources.items()}
        rows = Parallel(n_jobs=-1)(
            delayed(_run)(trial, title, data, seed, *more)
            for title, data in datasets.items()
            for seed in chosen.seeds
        )
        runs = pd.DataFrame(rows)
        print(f"{name}\n{summary(runs)}\n", flush=True)
        yield name, runs


def _run(trial: Callable[..., Row], title: str, data: Any, seed: int, *more: object) -> Row:
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    return {"Data": title, "seed": seed, **trial(data, seed, *more)}


def summary(runs: pd.DataFrame) -> str:
    """Each data set's mean over the seeds, the mean of all, and its standard error over seeds."""
    figures = runs.drop(columns=["Data", "seed"])
    table = figures.groupby(runs.Data, sort=False).mean()
    table.loc["**mean**"], table.loc["±"] = figures.mean(), figures.groupby(runs.seed).mean().sem()
    return markdown(table.map("{:.3f}".format).reset_index())


def means(runs: pd.DataFrame) -> str:
    """The last two rows of `summary`, as one."""
    figures = runs.drop(columns=["Data", "seed"])
    errors = figures.groupby(runs.seed).mean().sem()
    row = {name: f"{figures[name].mean():.3f} ± {errors[name]:.3f}" for name in figures}
    return markdown(pd.DataFrame([row]), words=0)
