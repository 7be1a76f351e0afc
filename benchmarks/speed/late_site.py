"""What a person waits for between one answer and the next."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Row, seconds_of, side_by_side
from benchmarks.speed.synthetic import plant, saved

FEATURES, IMPORT = 128, "import pandas, sklearn.cluster"
ANSWERS = 10
LOADING = "import latejoin, sys; [latejoin.load(path) for path in sys.argv[1:]]"


def _base() -> latejoin.Bundle:
    return latejoin.federate([plant(100, FEATURES, seed) for seed in range(3)], engine="inprocess")


def _labelled(seed: int) -> pd.DataFrame:
    return plant(300, FEATURES, seed, novel=(0.15, 0.15))


def _pool(seed: int) -> pd.DataFrame:
    return _labelled(seed).drop(columns="label")


def _answered(base: latejoin.Bundle, seed: int) -> pd.DataFrame:
    pool, asked = _labelled(seed), latejoin.onboard(base, _pool(seed)).questions[:ANSWERS]
    return pool.assign(label=pool.label.where(pool.index.isin(asked), ""))


def _whole_process(folder: Path, *arguments: object) -> float:
    return measuring.python(folder, *arguments).seconds


def _row(work: str, ours: float, name: str, baseline: float) -> Row:
    return Row(work, f"{ours:.2f} s", f"{name}, {baseline:.2f} s", f"{ours / baseline:.2f} times")


def small_pool(folder: Path) -> Iterator[Row]:
    _base().save(folder / "base.bundle")
    saved(_pool(9), folder / "pool.csv")
    saved(_answered(latejoin.load(folder / "base.bundle"), 9), folder / "answered.csv")
    importing = partial(measuring.python, folder, "-c", IMPORT)
    onboard = partial(measuring.latejoin, folder, "onboard", "base.bundle", "--out", "site.bundle")
    works = {
        "`onboard`, 300 × 128": ("pool.csv",),
        "The same with `--report`": ("pool.csv", "--report", "report.html"),
        f"The same with {ANSWERS} answers and no report": ("answered.csv", "--label", "label"),
    }
    for work, arguments in works.items():
        yield measuring.compared(5, work, partial(onboard, *arguments), f"`{IMPORT}`", importing)


def twenty_bundles(folder: Path) -> Iterator[Row]:
    base, paths = _base(), [folder / f"site-{number}.bundle" for number in range(20)]
    for seed, path in enumerate(paths, start=10):
        latejoin.onboard(base, _pool(seed)).bundle.save(path)
    merging, loading, calling, opening = side_by_side(
        5,
        partial(_whole_process, folder, "-m", "latejoin", "merge", *paths, "--out", "fleet.bundle"),
        partial(_whole_process, folder, "-c", LOADING, *paths),
        partial(seconds_of, partial(latejoin.merge, paths)),
        partial(seconds_of, lambda: [*map(latejoin.load, paths)]),
    )
    yield _row("`merge` of 20 such sites' bundles", merging, "loading them", loading)
    yield _row("The same, imports aside", calling, "loading them", opening)
