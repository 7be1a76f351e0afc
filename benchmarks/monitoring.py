"""False alarms, faults caught and delay of `monitor`, beside a textbook PCA monitor.

    python -m benchmarks.monitoring FOLDER [--docs]

Earlier records train and later ones are replayed in order, each stretch of one condition from its
first record. Every second fault is kept out of training, and then the others.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import latejoin
from benchmarks.datasets import read
from benchmarks.pages import DOCS, fill, markdown
from latejoin._monitoring.episodes import Rule, episodes
from latejoin._monitoring.states import HEALTHY

ALARM, VARIANCE_KEPT, CONFIDENCE = (3, 5), 0.9, 0.99
NOT_FEATURES = ["label", "site", "stretch"]


@dataclass(frozen=True)
class Trial:
    bundle: latejoin.Bundle
    healthy: pd.DataFrame  # what the PCA monitor learns from, by `site`
    replay: pd.DataFrame


def _stretches(folder: Path, stem: str) -> pd.DataFrame:
    table = read(folder, stem)
    table = table.assign(site=table.get("site", ""), label=table.label.str.lower())
    keys = table[["site", "label"]]
    return table.assign(stretch=keys.ne(keys.shift()).any(axis=1).cumsum())


def _federated(train: pd.DataFrame, fold: int) -> latejoin.Bundle:
    faults = sorted({*train.label} - {"normal"})
    known = train[train.label.isin(["normal", *faults[fold % 2 :: 2]])]
    dealer = known.site if known.site.nunique() > 1 else np.arange(len(known)) % 3
    sites = [own.drop(columns=["site", "stretch"]) for _, own in known.groupby(dealer)]
    return latejoin.federate(sites, healthy="normal", engine="inprocess")


def _both_folds(table: pd.DataFrame, is_earlier: pd.Series) -> Iterator[Trial]:
    train = table[is_earlier]
    for fold in range(2):
        yield Trial(_federated(train, fold), train[train.label == "normal"], table[~is_earlier])


def plant(folder: Path) -> Iterator[Trial]:
    """The publishers' training runs, and then their test runs."""
    table = _stretches(folder, "tennessee_eastman")
    return _both_folds(table, table.stretch <= table.label.nunique())


def pump(folder: Path) -> Iterator[Trial]:
    """The first half of each fault's experiments, each with the healthy records before it."""
    table = _stretches(folder, "pump_loop")
    experiments = table[table.label != "normal"].groupby("label").stretch
    is_earlier = experiments.rank(method="dense") <= experiments.transform("nunique") // 2
    return _both_folds(table, is_earlier.reindex(table.index).astype(float).bfill() == 1)


def _first_halves(table: pd.DataFrame) -> pd.Series:
    stretches = table.groupby("stretch")
    return stretches.cumcount() < stretches.label.transform("size") // 2


def bearings(folder: Path) -> Iterator[Trial]:
    """The first half of every recording, with all six sites in the federation."""
    table = _stretches(folder, "bearing_rigs")
    return _both_folds(table, _first_halves(table))


def late_bearings(folder: Path) -> Iterator[Trial]:
    """Each site in turn joins late, with the first half of its healthy recording and no fault."""
    table = _stretches(folder, "bearing_rigs")
    is_earlier = _first_halves(table)
    for fold, (site, own) in enumerate(table[is_earlier].groupby("site")):
        base = _federated(table[is_earlier & (table.site != site)], fold)
        healthy = own[own.label == "normal"]
        joined = latejoin.onboard(base, healthy.drop(columns=["site", "stretch"]), label="label")
        yield Trial(joined.bundle, healthy, table[~is_earlier & (table.site == site)])


CASES: dict[str, Callable[[Path], Iterator[Trial]]] = {
    "Tennessee Eastman": plant,
    "Pump": pump,
    "Bearings": bearings,
    "Bearings, late site": late_bearings,
}


def pca_scores(healthy: np.ndarray, records: np.ndarray) -> np.ndarray:
    """The larger of T² and Q, each over its control limit: an F quantile, and Box's χ² for Q."""
    scaler = StandardScaler().fit(healthy)
    pca = PCA(VARIANCE_KEPT, svd_solver="full").fit(scaler.transform(healthy))

    def statistics(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = pca.transform(scaled := scaler.transform(values))
        residuals = scaled - pca.inverse_transform(scores)
        return (scores**2 / pca.explained_variance_).sum(axis=1), (residuals**2).sum(axis=1)

    n, a, own = len(healthy), pca.n_components_, statistics(healthy)[1]
    t2_limit = a * (n * n - 1) / (n * (n - a)) * stats.f.ppf(CONFIDENCE, a, n - a)
    g, h = own.var() / (2 * own.mean()), 2 * own.mean() ** 2 / own.var()
    t2, q = statistics(records)
    return np.maximum(t2 / t2_limit, q / (g * stats.chi2.ppf(CONFIDENCE, h)))


def replayed(trial: Trial) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The records with their PCA score, and latejoin's alarms."""
    replay = trial.replay.reset_index(drop=True)
    alarms = latejoin.monitor(trial.bundle, replay, "row", "stretch", ALARM).alarms
    replay = replay.assign(pca=0.0, known=replay.label.isin(trial.bundle.classes))
    for site, healthy in trial.healthy.groupby("site"):
        values, here = healthy.drop(columns=NOT_FEATURES), replay.site == site
        scores = pca_scores(values.to_numpy(), replay.loc[here, values.columns].to_numpy())
        replay.loc[here, "pca"] = scores
    return replay[["label", "stretch", "known", "pca"]], alarms[["raised", "end"]] - 1


def pca_alarms(replay: pd.DataFrame, limit: float) -> pd.DataFrame:
    states = np.where(replay.pca > limit, 0, HEALTHY)
    return episodes(states, replay.stretch.to_numpy(), Rule(*ALARM))


def outcomes(replay: pd.DataFrame, alarms: pd.DataFrame) -> pd.DataFrame:
    """For each stretch: its alarms, the records under them, and the records until the first."""
    stretches = replay.reset_index().groupby("stretch")
    stretch = replay.stretch.to_numpy()[alarms.raised]
    each = stretches.agg(label=("label", "first"), known=("known", "first"), size=("pca", "size"))
    return each.assign(
        alarms=alarms.groupby(stretch).size(),
        under=(alarms.end - alarms.raised + 1).groupby(stretch).sum(),
        delay=alarms.raised.groupby(stretch).min() - stretches["index"].first() + 1,
    ).fillna({"alarms": 0, "under": 0})


def matched_limit(replay: pd.DataFrame, ours: pd.DataFrame) -> float:
    """The lowest at which PCA has no more false alarms, nor more healthy records under them."""
    healthy, allowed = replay[replay.label == "normal"], ours[ours.label == "normal"]
    limits = np.sort(healthy.pca)[::-1]
    for higher, limit in pairwise(limits):
        alarms = pca_alarms(healthy, limit)
        under = (alarms.end - alarms.raised + 1).sum()
        if len(alarms) > allowed.alarms.sum() or under > allowed.under.sum():
            return higher
    return limits[-1]


def summary(each: pd.DataFrame, caught_by_both: pd.Series) -> dict[str, str]:
    healthy, faults = each[each.label == "normal"], each[each.label != "normal"]
    known, unseen = (faults.alarms[faults.known == side] > 0 for side in (True, False))
    delays = faults.delay[caught_by_both]
    return {
        "False alarms per 1,000": f"{1000 * healthy.alarms.sum() / healthy['size'].sum():.1f}",
        "Healthy records under alarm": f"{healthy.under.sum() / healthy['size'].sum():.1%}",
        "Known faults caught": f"{known.sum()} of {len(known)}",
        "Unseen faults caught": f"{unseen.sum()} of {len(unseen)}",
        "Delay: median, longest": f"{delays.median():.0f}, {delays.max():.0f}",
        "Faulty records under alarm": f"{faults.under.sum() / faults['size'].sum():.0%}",
    }


def measure(trials: Iterator[Trial]) -> dict[str, dict[str, str]]:
    replays, alarms, records, stretches = [], [], 0, 0
    for replay, raised in map(replayed, trials):
        replays.append(replay.assign(stretch=replay.stretch + stretches))
        alarms.append(raised + records)
        records, stretches = records + len(replay), replays[-1].stretch.max()
    replay = pd.concat(replays, ignore_index=True)
    ours = outcomes(replay, pd.concat(alarms, ignore_index=True))
    theirs = outcomes(replay, pca_alarms(replay, matched_limit(replay, ours)))
    both = (ours.alarms > 0) & (theirs.alarms > 0)
    return {"latejoin": summary(ours, both), "PCA": summary(theirs, both)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/monitoring.md")
    chosen = parser.parse_args()
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    rows = [
        {"Data": name, "Monitor": monitor, **figures}
        for name, trials in CASES.items()
        for monitor, figures in measure(trials(chosen.folder)).items()
    ]
    print(table := markdown(pd.DataFrame(rows), words=2))
    if chosen.docs:
        fill(DOCS / "monitoring.md", {"monitoring": table})


if __name__ == "__main__":
    main()
