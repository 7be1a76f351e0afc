"""Tables of a plant's size, and how each command grows with the records."""

import json
from collections.abc import Iterator
from pathlib import Path

from sklearn.cluster import HDBSCAN

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Cost, Row, seconds_of
from benchmarks.speed.synthetic import plant, plant_sites, saved

RECORDS, FEATURES = 100_000, 250


def large_sites(folder: Path) -> Iterator[Row]:
    sites = plant_sites(folder, 3, RECORDS, FEATURES)
    cost = measuring.latejoin(folder, "federate", *sites, "--engine", "inprocess")
    met = cost.seconds <= 120 and cost.gigabytes <= 3
    yield Row("`federate`, 3 × 100,000 × 250, in process", str(cost), "–", "–", "120 s, 3 GB", met)


def large_pool(folder: Path) -> Iterator[Row]:
    base = latejoin.federate([plant(2000, FEATURES, seed) for seed in range(3)], engine="inprocess")
    base.save(folder / "base.bundle")
    pool = plant(RECORDS, FEATURES, seed=9, novel=(0.05, 0.005))
    saved(pool.drop(columns="label"), folder / "pool.csv")
    cost = measuring.latejoin(folder, "onboard", "base.bundle", "pool.csv", "--json")
    flagged = base.model.scaler.transform(pool[base.features].to_numpy())[
        base.predict(pool).unfamiliar
    ]
    hdbscan = seconds_of(lambda: HDBSCAN(min_cluster_size=50, copy=False).fit(flagged))
    yield Row(
        "`onboard`, 100,000 × 250",
        str(cost),
        f"HDBSCAN on the {len(flagged):,} flagged, {hdbscan:.1f} s",
        f"{hdbscan / cost.seconds:.1f} times faster",
        "30 s, 1.5 GB, faster",
        cost.seconds <= min(30, hdbscan) and cost.gigabytes <= 1.5,
    )
    predicted, rare = (
        latejoin.load(folder / "site.bundle").predict(pool).prediction,
        pool.label == "late-1",
    )
    own = predicted == predicted[rare].mode()[0]
    overlap = (own & rare).sum() / (own | rare).sum()
    groups = len(json.loads(cost.output)["groups"])
    found = f"{groups} groups of 2; its own overlaps it by {overlap:.2f}"
    yield Row("A new condition of 0.5% of that pool", found, "–", "–", "found", overlap > 0.5)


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
            "12 times",
            max(time, memory) <= 12,
        )


def _every_command(folder: Path, records: int) -> dict[str, Cost]:
    sites = " ".join(path.name for path in plant_sites(folder, 3, records // 3, 50))
    saved(plant(records, 50, seed=8), folder / "known.csv")
    saved(plant(records, 50, seed=9, novel=(0.1, 0.1)).drop(columns="label"), folder / "pool.csv")
    few_rounds = (
        "--set base-rounds=2 --set expert-rounds=2"  # at batch 4, a full session takes long
    )
    commands = {
        "federate": f"federate {sites} --engine inprocess",
        "federate --method paper": (
            f"federate {sites} --engine inprocess --method paper --out paper.bundle {few_rounds}"
        ),
        "onboard --report": "onboard base.bundle pool.csv --report report.html",
        "onboard paper.bundle": "onboard paper.bundle pool.csv --out paper-site.bundle",
        "predict": "predict site.bundle pool.csv --out predictions.csv",
        "evaluate": "evaluate site.bundle known.csv",
        "personalize": "personalize base.bundle known.csv --out own.bundle",
        "audit": "audit base.bundle own.bundle known.csv --label label",
    }
    return {name: measuring.latejoin(folder, *line.split()) for name, line in commands.items()}
