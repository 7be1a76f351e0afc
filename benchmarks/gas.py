"""The gas sensors as a federation: batches 1 to 3 are established, and later ones have drifted."""

from pathlib import Path

import numpy as np
import pandas as pd

import latejoin
from benchmarks.datasets import read

ESTABLISHED, DRIFTED = (1, 2, 3), (6, 8, 9)


def batches(folder: Path) -> dict[int, pd.DataFrame]:
    table = read(folder, "gas_drift")
    numbers = table.pop("batch").str.removeprefix("batch").astype(int)
    return {int(number): batch for number, batch in table.groupby(numbers)}


def draw(
    batch: pd.DataFrame, most: int | dict[str, int], random: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Up to so many records of each gas, and the rest."""
    shuffled = batch.iloc[random.permutation(len(batch))]
    limits = shuffled.label.map(most) if isinstance(most, dict) else most
    drawn = shuffled.groupby("label").cumcount() < limits
    return shuffled[drawn], shuffled[~drawn]


def federation(
    gas: dict[int, pd.DataFrame], records: int | None, without: str | None = None
) -> latejoin.Bundle:
    """Each established batch is a site, with up to `records` of each gas, or with all."""
    sites = [gas[number][gas[number].label != without] for number in ESTABLISHED]
    if records:
        sites = [draw(site, records, np.random.default_rng(0))[0] for site in sites]
    return latejoin.federate(sites, engine="inprocess")
