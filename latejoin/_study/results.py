"""Jobs, and what they measured."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from latejoin._study.trial import SITES, Row


@dataclass(frozen=True)
class Job:
    """One measurement, made once for each seed."""

    kind: str  # which function measures
    scaling: str
    option: str  # a method, configuration, screen, grouping or chain
    weight: float = 0.0  # of a reference method in a sweep; 0 leaves the setting as it is

    @property
    def name(self) -> str:
        weight = f"-{self.weight:g}" if self.weight else ""
        return f"{self.scaling}-{self.kind}-{self.option}{weight}"


@dataclass
class Results:
    seeds: tuple[int, ...]
    runs: dict[Job, pd.DataFrame] = field(default_factory=dict)  # in the order of the plan

    def add(self, job: Job, by_seed: Iterable[list[Row]]) -> None:
        about = {"scaling": job.scaling, "option": job.option, "weight": job.weight}
        pairs = zip(self.seeds, by_seed, strict=True)
        rows = [about | {"seed": seed} | row for seed, own in pairs for row in own]
        self.runs[job] = pd.DataFrame(rows).fillna(float("nan")).infer_objects()

    def jobs(self, kind: str, scaling: str | None = None) -> list[Job]:
        return [job for job in self.runs if job.kind == kind and scaling in (None, job.scaling)]

    def frame(self, jobs: Sequence[Job]) -> pd.DataFrame:
        """Every row of these jobs, beside what it was measured on."""
        frame = pd.concat([self.runs[job] for job in jobs], ignore_index=True)
        return frame if frame["weight"].any() else frame.drop(columns="weight")

    def by_seed(self, job: Job) -> pd.DataFrame:
        """One row for each seed: the mean over its arrival patterns, if it has several."""
        return self.runs[job].groupby("seed", sort=False).mean(numeric_only=True)

    def mean(self, job: Job) -> pd.Series:
        return with_balance(self.by_seed(job).mean())

    def sweep(self, scaling: str, reference: str) -> list[Job]:
        """The jobs of one sweep, by rising weight."""
        jobs = [job for job in self.jobs("sweeps", scaling) if job.option == reference]
        return sorted(jobs, key=lambda job: job.weight)

    def best(self, jobs: Sequence[Job], measure: str = "balance") -> Job:
        """The first of those with the highest mean."""
        return max(jobs, key=lambda job: round(self.mean(job)[measure], 9))

    def budget(self, scaling: str) -> pd.DataFrame:
        """Means over the seeds, indexed by b and n. Here `old` counts the joining site too."""
        runs = self.frame(self.jobs("budget", scaling))
        runs["old"] = (SITES * runs["old"] + runs["joining"]) / (SITES + 1)
        return with_balance(runs.groupby(["retained", "labelled"])[["old", "new"]].mean())


def with_balance(means: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    """Add `balance`, the harmonic mean of old and new accuracy: high only where both are."""
    if "old" in means:
        means["balance"] = 2 * means["old"] * means["new"] / (means["old"] + means["new"] + 1e-300)
    return means
