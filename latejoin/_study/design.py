"""What a study runs: on which records, with which seeds and settings."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from latejoin._study.trial import SITES, Trial
from latejoin_core import __version__
from latejoin_core.errors import InputError
from latejoin_core.evaluation.datasets import Dataset, Shares, deal
from latejoin_core.files import check_outputs
from latejoin_core.names import counted, listing
from latejoin_core.settings import Settings, dashed
from latejoin_core.tables import Table, read_table

SEEDS = (7, 11, 42, 123, 314)
EXPERIMENTS = ("verified", "autonomous", "screening", "sweeps", "budget", "scaling", "stages")
PAGE = "index.html"
SHARES = Shares()
FULL_CLASS = SHARES.test + SHARES.pool_new
SMALLEST_CLASS = FULL_CLASS // 2  # leaves each site the three records that it needs of a class
NOT_TO_SET = {
    "seed": "Use --seeds.",
    "method": "The study runs both methods.",
    "scaling": "The `scaling` experiment runs both kinds.",
    "withhold": "The study needs every release.",
    "statistics_only": "The study needs the network.",
    "disconnect": "The study needs every site in every round.",
}


@dataclass(frozen=True)
class Study:
    data: Dataset  # features and the label, and no record twice
    seeds: tuple[int, ...]
    experiments: tuple[str, ...]
    overrides: dict[str, object]  # the settings that differ from the defaults
    folder: Path
    warnings: tuple[str, ...]

    @property
    def scalings(self) -> tuple[str, ...]:
        """The paper's scaling first."""
        return ("site", "pooled") if "scaling" in self.experiments else ("site",)

    @cached_property
    def kept(self) -> Path:
        """Where finished jobs are kept. Other data or settings get another folder."""
        table, label = self.data.table, self.data.label
        about = (__version__, sorted(self.overrides.items()), sorted(self.data.late))
        digest = hashlib.sha256(repr((about, list(table), table[label].tolist())).encode())
        digest.update(table.drop(columns=label).to_numpy().tobytes())
        return self.folder / "runs" / digest.hexdigest()[:12]

    def trial(self, seed: int) -> Trial:
        """The split of the paper's section 5, under its scaling."""
        split = deal(self.data, SHARES, seed, SITES)

        def read(frame: pd.DataFrame, name: str) -> Table:
            return read_table(frame, label=self.data.label, name=name)

        return Trial(
            # Every setting is given, so that both methods take the paper's rounds.
            Settings.parse(dict(Settings()) | self.overrides | {"seed": seed, "scaling": "site"}),
            {name: read(frame, name) for name, frame in split.sites.items()},
            read(split.pool, "the pool"),
            read(split.test, "the test set"),
            tuple(sorted(self.data.late)),
            self.kept / f"seed-{seed}",
        )


def design_study(
    data: Dataset,
    folder: Path,
    *,
    ignore: Sequence[str] = (),
    seeds: Sequence[str] = (),
    only: Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
) -> Study:
    """Refuse, before any work is done, what would fail later."""
    overrides = _overrides(settings or {})
    numbers = tuple(dict.fromkeys(Settings.parse({"seed": seed}).seed for seed in seeds))
    experiments = _experiments(only)
    data, repeated = _distinct_measurements(data, ignore)
    warnings = _check_class_sizes(data)
    if repeated:
        warnings.append(f"Left out {counted(repeated, 'repeated record')}, to use none twice.")
    study = Study(data, numbers or SEEDS, experiments, overrides, folder, tuple(warnings))
    check_outputs([folder / PAGE], [])
    if (folder / PAGE).exists() and not study.kept.exists():
        raise InputError(
            f"{folder} holds results of other data, other settings or another version, which "
            "would mix with these. Choose another --out, or remove that folder."
        )
    return study


def _overrides(settings: Mapping[str, object]) -> dict[str, object]:
    for name in NOT_TO_SET.keys() & settings.keys():
        raise InputError(f"The setting {dashed(name)} cannot be changed here. {NOT_TO_SET[name]}")
    defaults = dict(Settings())
    return {name: value for name, value in Settings.parse(settings) if value != defaults[name]}


def _experiments(only: Sequence[str]) -> tuple[str, ...]:
    if unknown := [name for name in only if name not in EXPERIMENTS]:
        raise InputError(
            f"There is no experiment {listing(unknown)}. Choose from {', '.join(EXPERIMENTS)}."
        )
    chosen = set(only or EXPERIMENTS)
    if "scaling" in chosen and chosen <= {"scaling", "stages"}:  # it needs something to repeat
        chosen |= {"verified", "autonomous", "screening"}
    return tuple(name for name in EXPERIMENTS if name in chosen)


def _distinct_measurements(data: Dataset, ignore: Sequence[str]) -> tuple[Dataset, int]:
    records = read_table(data.table, label=data.label, ignore=ignore, name=data.title)
    table = records.frame(data.label)[[*records.features, data.label]].drop_duplicates()
    return replace(data, table=table), len(records) - len(table)


def _check_class_sizes(data: Dataset) -> list[str]:
    names, sizes = np.unique(data.table[data.label].to_numpy(dtype=object), return_counts=True)
    if (sizes < SMALLEST_CLASS).any():
        raise InputError(
            f"{data.title} has fewer than {SMALLEST_CLASS} distinct records of "
            f"{listing(names[sizes < SMALLEST_CLASS])}, too few to share among three sites, a "
            "pool and a test set. Add records, or remove such classes."
        )
    if (sizes < FULL_CLASS).any():
        return [
            f"The paper's split takes {FULL_CLASS} records of each class. Every share of "
            f"{listing(names[sizes < FULL_CLASS])} is cut in proportion."
        ]
    return []
