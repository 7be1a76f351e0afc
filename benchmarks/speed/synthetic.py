"""Synthetic plant tables of any size. They support no claim about accuracy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from latejoin_core.evaluation.datasets import Shares, deal, welds

KNOWN, FACTORS = 6, 14


def plant(records: int, features: int, seed: int, novel: tuple[float, ...] = ()) -> pd.DataFrame:
    """Six known conditions, and a new one for each share in `novel`, over correlated features."""
    world, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    centres, mixing = 6 * np.eye(FACTORS), world.normal(size=(FACTORS, features))
    shares = [*[(1 - sum(novel)) / KNOWN] * KNOWN, *novel]
    labels = random.choice(len(shares), records, p=shares)
    values = (centres[labels] + random.normal(size=(records, FACTORS))) @ mixing
    values += 2 * random.normal(size=values.shape)
    table = pd.DataFrame(values.round(4), columns=[f"x{n}" for n in range(features)], copy=False)
    names = [*(f"known-{n}" for n in range(KNOWN)), *(f"late-{n}" for n in range(len(novel)))]
    return table.assign(label=np.array(names, dtype=object)[labels])


def saved(table: pd.DataFrame, path: Path) -> Path:
    pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path)
    return path


def plant_sites(folder: Path, count: int, records: int, features: int) -> list[Path]:
    return [
        saved(plant(records, features, seed), folder / f"plant-{seed}.csv") for seed in range(count)
    ]


def paper_sites(folder: Path) -> list[Path]:
    """The paper's size: 3 sites of 36 records, 6 classes and 252 features."""
    sites = deal(welds(), Shares(), seed=0).sites
    return [saved(table, folder / f"{name}.csv") for name, table in sites.items()]
