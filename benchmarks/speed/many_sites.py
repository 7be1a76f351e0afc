"""Federations of many small sites, with 20 features."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import measuring
from benchmarks.speed.measuring import Cost, Row
from benchmarks.speed.synthetic import plant, plant_sites, saved
from latejoin_core.session.schedule import schedule
from latejoin_core.settings import Settings

IN_PROCESS, STATISTICS_ONLY = ("--engine", "inprocess"), ("--set", "statistics-only=true")
FRACTION = 0.05
OUT = ("--out", "base.bundle")


def _ratios(many: Cost, few: Cost) -> str:
    return f"{many.seconds / few.seconds:.1f} and {many.gigabytes / few.gigabytes:.1f} times"


def same_records(folder: Path) -> Iterator[Row]:
    table = plant(3000, 20, 0)
    dealt = [
        [saved(table[site::count], folder / f"{site}-of-{count}.csv") for site in range(count)]
        for count in (100, 10)
    ]
    for session, flags in {"statistics only": STATISTICS_ONLY, "a default session": ()}.items():
        many, few = (
            measuring.latejoin(folder, "federate", *sites, *OUT, *IN_PROCESS, *flags)
            for sites in dealt
        )
        work = f"3,000 records over 100 sites, {session}"
        yield Row(work, str(many), f"over 10 sites, {few}", _ratios(many, few))


def thousand_in_process(folder: Path) -> Iterator[Row]:
    sites = plant_sites(folder, 1000, 30, 20)
    many, few = (
        measuring.latejoin(folder, "federate", *sites[:count], *OUT, *IN_PROCESS, *STATISTICS_ONLY)
        for count in (1000, 100)
    )
    work = "1,000 sites of 30 records, statistics only"
    yield Row(work, str(many), f"100 such sites, {few}", _ratios(many, few))


def thousand_on_ray(folder: Path) -> Iterator[Row]:
    """The empty app asks as many sites in each round as the session does."""
    sites = plant_sites(folder, 1000, 30, 20)
    shares = (FRACTION if each.phase in ("base", "experts") else 1 for each in schedule(Settings()))
    rounds = [round(share * len(sites)) for share in shares]
    ours = measuring.latejoin(folder, "federate", *sites, "--fraction", FRACTION).seconds
    empty = measuring.python(folder, "-m", "benchmarks.speed.empty_app", *rounds).seconds
    yield Row(
        f"A default session of those on Ray, `--fraction {FRACTION}`",
        f"{ours:.0f} s",
        f"empty Flower app, {empty:.0f} s",
        f"{ours / empty:.2f} times",
    )
