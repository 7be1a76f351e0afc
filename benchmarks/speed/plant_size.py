"""Tables of a plant's size, and how each command grows with the records."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Cost, Row
from benchmarks.speed.synthetic import plant, plant_sites, saved
from latejoin_core.limits import MAX_FEATURES

PANDAS_READS = "import pandas, sys; [pandas.read_csv(path) for path in sys.argv[1:]]"
PANDAS_READS_PARQUET = "import pandas; pandas.read_parquet('pool.parquet')"
FACTORING = """
import numpy as np
rows = np.random.default_rng(0).normal(size=(300, 4096))
np.linalg.eigh(rows.T @ rows)
"""
OUT = ("--out", "site.bundle")


def _beside(work: str, ours: Cost, name: str, baseline: Cost) -> Row:
    ratio = f"{ours.seconds / baseline.seconds:.1f} times"
    return Row(work, str(ours), f"{name}, {baseline}", ratio)


def large_sites(folder: Path) -> Iterator[Row]:
    sites = plant_sites(folder, 3, 100_000, 250)
    cost = measuring.latejoin(folder, "federate", *sites, "--engine", "inprocess")
    reading = measuring.python(folder, "-c", PANDAS_READS, *sites)
    yield _beside("`federate`, 3 × 100,000 × 250, in process", cost, "pandas reading them", reading)


def large_pool(folder: Path) -> Iterator[Row]:
    _federated(folder, 250)
    pool = plant(100_000, 250, seed=9, novel=(0.05, 0.005))
    saved(pool.drop(columns="label"), folder / "pool.csv")
    pool.drop(columns="label").to_parquet(folder / "pool.parquet")
    readers = {"csv": (PANDAS_READS, "pool.csv"), "parquet": (PANDAS_READS_PARQUET,)}
    for kind, reader in readers.items():
        cost = measuring.latejoin(folder, "onboard", "base.bundle", f"pool.{kind}", *OUT)
        work = f"`onboard`, 100,000 × 250, `.{kind}`; {_found(folder, pool, 'late-1')}"
        yield _beside(work, cost, "pandas reading it", measuring.python(folder, "-c", *reader))


def long_pool(folder: Path) -> Iterator[Row]:
    _federated(folder, 50)
    costs = []
    for records in (100_000, 1_000_000):
        pool = plant(records, 50, seed=9, novel=(0.001,))
        saved(pool.drop(columns="label"), folder / "pool.csv")
        costs.append(measuring.latejoin(folder, "onboard", "base.bundle", "pool.csv", *OUT))
    work = f"`onboard`, 1,000,000 × 50; {_found(folder, pool, 'late-0')}"
    yield _beside(work, costs[1], "100,000 × 50", costs[0])


def widest(folder: Path) -> Iterator[Row]:
    sites = plant_sites(folder, 3, 100, MAX_FEATURES)
    pool = plant(300, MAX_FEATURES, seed=9, novel=(0.15, 0.15))
    saved(pool.drop(columns="label"), folder / "pool.csv")
    federating = measuring.latejoin(folder, "federate", *sites, "--engine", "inprocess")
    onboarding = measuring.latejoin(folder, "onboard", "base.bundle", "pool.csv")
    baseline = "one eigendecomposition that wide", measuring.python(folder, "-c", FACTORING)
    yield _beside("`federate`, 3 × 100 × 4,096, in process", federating, *baseline)
    yield _beside(
        f"`onboard`, 300 × 4,096; {_found(folder, pool, 'late-0')}", onboarding, *baseline
    )


def _federated(folder: Path, features: int) -> None:
    sites = [plant(2000, features, seed) for seed in range(3)]
    latejoin.federate(sites, engine="inprocess").save(folder / "base.bundle")


def _found(folder: Path, pool: pd.DataFrame, condition: str) -> str:
    """The Jaccard overlap of a new condition with the class that most of its records are given."""
    predicted = latejoin.load(folder / "site.bundle").predict(pool).prediction
    true = pool.label == condition
    own = predicted == predicted[true].mode()[0]
    overlap = (own & true).sum() / (own | true).sum()
    return f"a condition of {true.mean():.1%} has overlap {overlap:.2f}"


def ten_times_the_records(folder: Path) -> Iterator[Row]:
    small, large = (_every_command(folder, records) for records in (10_000, 100_000))
    for name in small:
        time = large[name].seconds / small[name].seconds
        memory = large[name].gigabytes / small[name].gigabytes
        yield Row(
            f"`{name}`, 100,000 × 50",
            str(large[name]),
            f"10,000 × 50, {small[name]}",
            f"{time:.1f} and {memory:.1f} times",
        )


def _every_command(folder: Path, records: int) -> dict[str, Cost]:
    sites = " ".join(path.name for path in plant_sites(folder, 3, records // 3, 50))
    saved(plant(records, 50, seed=8), folder / "known.csv")
    saved(plant(records, 50, seed=9, novel=(0.1, 0.1)).drop(columns="label"), folder / "pool.csv")
    few_rounds = (
        "--set base-rounds=2 --set expert-rounds=2"  # at batch 4, a full session takes long
    )
    commands = {
        "federate": f"federate {sites} --engine inprocess --out base.bundle",
        "federate --method paper": (
            f"federate {sites} --engine inprocess --method paper --out paper.bundle {few_rounds}"
        ),
        "onboard --report": "onboard base.bundle pool.csv --report report.html --out site.bundle",
        "onboard paper.bundle": "onboard paper.bundle pool.csv --out paper-site.bundle",
        "predict": "predict site.bundle pool.csv --out predictions.csv",
        "evaluate": "evaluate site.bundle known.csv",
        "personalize": "personalize base.bundle known.csv --out own.bundle",
        "audit": "audit base.bundle own.bundle known.csv --label label",
    }
    return {name: measuring.latejoin(folder, *line.split()) for name, line in commands.items()}
