"""How well `monitor` alarms on machines that are replayed in time, beside a textbook PCA monitor.

    python -m benchmarks.monitoring FOLDER [--docs]

A machine's healthy history is onboarded with its times, and what followed is monitored.
docs/monitoring.md defines the figures.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import latejoin
from benchmarks.datasets import SITES, read
from benchmarks.pages import DOCS, fill, markdown
from latejoin._monitoring.episodes import Rule, episodes
from latejoin._monitoring.states import HEALTHY

ALARM = Rule(3, 5)
VARIANCE_KEPT = 0.9
CONFIDENCE = 0.99
PUMP_HISTORY = 400  # rows, by SKAB's protocol
OTHER_PUMPS = (5, 14, 23)  # how many experiments further on the federation's sites are
NOT_SENSORS = ["run", "anomaly", "seconds", "time"]


@dataclass(frozen=True)
class Replay:
    bundle: latejoin.Bundle
    history: pd.DataFrame
    records: pd.DataFrame  # with `anomaly`, which is 1 while the publishers' fault is present


def _runs(folder: Path, stem: str) -> dict[str, pd.DataFrame]:
    runs = read(folder, stem).groupby("run", sort=False)
    return {str(name): rows.reset_index(drop=True) for name, rows in runs}


def _timed(run: pd.DataFrame, step: str, start: str = "2025-03-03") -> pd.DataFrame:
    return run.assign(time=pd.date_range(start, periods=len(run), freq=step))


def _sensors(run: pd.DataFrame) -> pd.DataFrame:
    return run.drop(columns=NOT_SENSORS, errors="ignore").reset_index(drop=True)


def _series(run: pd.DataFrame) -> pd.DataFrame:
    return _sensors(run).assign(time=pd.to_datetime(run.time).to_numpy())


def _fitted(history: pd.DataFrame, others: Sequence[pd.DataFrame] = ()) -> latejoin.Bundle:
    """The `others` federate. With none, the machine's own history is dealt out to the sites."""
    own = _series(history).assign(label="healthy")
    sites = [_series(other).assign(label="healthy") for other in others]
    sites = sites or [own.iloc[site::SITES] for site in range(SITES)]
    base = latejoin.federate(sites, healthy="healthy", engine="inprocess", statistics_only=True)
    return latejoin.onboard(base, own, label="label").bundle


def pump(folder: Path, others: Sequence[int] = ()) -> Iterator[Replay]:
    runs = list(_runs(folder, "pump_runs").values())
    histories = [run[:PUMP_HISTORY] for run in runs]
    for place, run in enumerate(runs):
        sites = [histories[(place + step) % len(runs)] for step in others]
        yield Replay(_fitted(histories[place], sites), histories[place], run[PUMP_HISTORY:])


def plant(folder: Path) -> Iterator[Replay]:
    runs = _runs(folder, "tennessee_runs")
    history = _timed(runs.pop("history"), "3min")
    bundle = _fitted(history)
    for run in runs.values():
        yield Replay(bundle, history, _timed(run, "3min", "2025-03-05"))


def by_latejoin(replay: Replay) -> np.ndarray:
    """Whether each record is under alarm."""
    series = _series(replay.records)
    under = np.zeros(len(series), dtype=bool)
    for alarm in latejoin.monitor(replay.bundle, series).alarms.itertuples():
        under |= series.time.between(alarm.raised, alarm.end).to_numpy()
    return under


def by_pca(replay: Replay) -> np.ndarray:
    scores = pca_scores(_sensors(replay.history).to_numpy(), _sensors(replay.records).to_numpy())
    states = np.where(scores > 1, 0, HEALTHY)
    under = np.zeros(len(scores), dtype=bool)
    for alarm in episodes(states, np.zeros_like(states), ALARM).itertuples():
        under[alarm.raised : alarm.end + 1] = True
    return under


def pca_scores(healthy: np.ndarray, records: np.ndarray) -> np.ndarray:
    """The larger of T² and Q, each over its control limit: an F quantile, and Box's χ² for Q."""
    scaler = StandardScaler().fit(healthy)
    pca = PCA(VARIANCE_KEPT, svd_solver="full").fit(scaler.transform(healthy))

    def statistics(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = scaler.transform(values)
        scores = pca.transform(scaled)
        residuals = scaled - pca.inverse_transform(scores)
        return (scores**2 / pca.explained_variance_).sum(axis=1), (residuals**2).sum(axis=1)

    n = len(healthy)
    a = pca.n_components_
    t2_limit = a * (n * n - 1) / (n * (n - a)) * stats.f.ppf(CONFIDENCE, a, n - a)
    _, healthy_q = statistics(healthy)
    scale = healthy_q.var() / (2 * healthy_q.mean())
    degrees_of_freedom = 2 * healthy_q.mean() ** 2 / healthy_q.var()
    q_limit = scale * stats.chi2.ppf(CONFIDENCE, degrees_of_freedom)
    t2, q = statistics(records)
    return np.maximum(t2 / t2_limit, q / q_limit)


def figures(replays: list[Replay], monitor: Callable[[Replay], np.ndarray]) -> dict[str, str]:
    runs = [(monitor(replay), replay.records.anomaly.to_numpy() > 0) for replay in replays]
    caught = [(under & faulty).any() for under, faulty in runs if faulty.any()]
    under, faulty = map(np.concatenate, zip(*runs, strict=True))
    return {
        "F1": f"{2 * (under & faulty).sum() / (under.sum() + faulty.sum()):.2f}",
        "False": f"{under[~faulty].mean():.1%}",
        "Missed": f"{1 - under[faulty].mean():.1%}",
        "Faults caught": f"{sum(caught)} of {len(caught)}",
    }


def wear(folder: Path) -> pd.DataFrame:
    """Bearings run to failure. The history is from a tenth to three tenths of each life."""
    rows = []
    for name, run in _runs(folder, "bearing_lives").items():
        run = _timed(run, "30s")
        tenth = len(run) // 10
        start = len(run) * 3 // 10
        replay = Replay(_fitted(run[tenth:start]), run[tenth:start], run[start:])
        severity = latejoin.monitor(replay.bundle, _series(replay.records)).verdicts.severity
        vibration = pd.Series(np.hypot(replay.records.h_rms, replay.records.v_rms).to_numpy())
        end = slice(-(len(severity) // 50 + 1), None)
        last_quarter = severity[-len(severity) // 4 :]
        rows.append(
            {
                "Bearing": name,
                "Under alarm at the end": by_latejoin(replay)[end].mean(),
                "Severity at first": severity[: len(severity) // 10].median(),
                "Severity at the end": severity[end].median(),
                "Correlation with vibration": last_quarter.corr(vibration, method="spearman"),
            }
        )
    return pd.DataFrame(rows).round(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/monitoring.md")
    chosen = parser.parse_args()
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    pumps = list(pump(chosen.folder))
    plants = list(plant(chosen.folder))
    cases = [
        ("Pump", "latejoin", pumps, by_latejoin),
        ("Pump", "latejoin, as a late site", list(pump(chosen.folder, OTHER_PUMPS)), by_latejoin),
        ("Pump", "PCA", pumps, by_pca),
        ("Tennessee Eastman", "latejoin", plants, by_latejoin),
        ("Tennessee Eastman", "PCA", plants, by_pca),
    ]
    rows = [
        {"Data": data, "Monitor": name, **figures(replays, monitor)}
        for data, name, replays, monitor in cases
    ]
    tables = {
        "monitoring": markdown(pd.DataFrame(rows), words=2),
        "wear": markdown(wear(chosen.folder)),
    }
    print(*tables.values(), sep="\n\n")
    if chosen.docs:
        fill(DOCS / "monitoring.md", tables)


if __name__ == "__main__":
    main()
