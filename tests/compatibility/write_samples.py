"""python tests/compatibility/write_samples.py FOLDER

Write one file of every kind, in today's format, from the synthetic records in `format-1/`.
Run it once when a format is released.
"""

import shutil
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import latejoin

INPUTS = Path(__file__).parent / "format-1"
SITES = sorted(INPUTS.glob("site-?.csv"))
SESSION = {"engine": "inprocess", "config": INPUTS / "settings.toml"}
SESSIONS = {
    "adaptive": {},
    "paper": {"method": "paper"},
    "statistics-only": {"statistics_only": True},
    "withheld": {"withhold": ["prototypes", "fisher", "moments"]},
    "secure": {"secure": True, "min_sites": 2},
    "fedadam": {"strategy": "fedadam", "validate": 0.25},
}
STOPS = {"adaptive": "experts", "paper": "thresholds", "secure": "summaries", "fedadam": "base"}


class StopError(Exception):
    pass


def moved(table, by):
    return table.assign(a=table.a + by, d=table.d - by)


def bundles():
    pool, site = pd.read_csv(INPUTS / "pool.csv"), pd.read_csv(SITES[0])
    made = {name: latejoin.federate(SITES, **SESSION, **own) for name, own in SESSIONS.items()}
    for name in ("adaptive", "paper", "withheld"):
        for lacking in ("slow", "rough"):
            own = pool[pool.label != lacking]
            made[f"{name}-but-{lacking}"] = latejoin.onboard(made[name], own, "label").bundle
        parents = [made[f"{name}-but-slow"], made.pop(f"{name}-but-rough")]
        made[f"{name}-merged"] = latejoin.merge(parents).bundle

    tables = [moved(pd.read_csv(SITES[number % 2]), 3 * number) for number in range(3)]
    made["sites-differ"] = latejoin.federate(tables, **SESSION)
    base, fleet = made["adaptive"], made["adaptive-merged"]
    made["discovered"] = latejoin.onboard(base, pool.drop(columns="label")).bundle
    made["renamed"] = latejoin.rename(made["discovered"], {"new-1": "crack"}, drop=["new-2"])
    aligned = latejoin.onboard(made["sites-differ"], moved(pool, 4), "label")
    made["aligned"], made["shared"] = aligned.bundle, aligned.shared
    made["narrowed"] = latejoin.onboard(base, pool, "label", without=["d"]).bundle
    made["network-decides"] = latejoin.onboard(fleet, site, classifier="network").bundle
    made["personalized"] = latejoin.personalize(base, moved(site, 1), strength=1).bundle
    made["random-units"] = latejoin.federate([curved(seed) for seed in range(3)], **SESSION)
    return made | site_life(made["sites-differ"], pool) | in_time(made["sites-differ"])


def site_life(base, pool):
    """The site lies where `records.csv` does."""
    dated = pool.assign(date=pd.date_range("2030-01-01", periods=len(pool)))
    started = latejoin.onboard(base, dated[pool.label == "calm"], "label", healthy="calm").bundle
    month = pd.concat([pd.read_csv(SITES[1]), pool[pool.label == "slow"]], ignore_index=True)
    answers = month.assign(label=month.label.where(month.index % 4 == 0, ""))
    answered = latejoin.onboard(started, answers, "label").bundle
    theirs = latejoin.onboard(base, moved(pool[pool.label != "slow"], 4), "label").shared
    return {
        "healthy": latejoin.federate(SITES, healthy="calm", **SESSION),
        "healthy-start": started,
        "answered": answered,
        "guessed": latejoin.onboard(base, pool.drop(columns="label")).bundle,
        "merged-under-site": latejoin.merge([theirs], site=answered).bundle,
    }


def in_time(base):
    """Two machines' healthy histories, and then a group that nobody has explained."""
    healthy = pd.read_csv(SITES[0]).query("label == 'calm'")[list("abcd")]
    values = np.random.default_rng(0).normal(healthy.mean(), healthy.std(), size=(200, 4))
    log = pd.DataFrame(values, columns=healthy.columns).assign(
        time=pd.date_range("2030-01-01", periods=200, freq="h"),
        pump=["north", "south"] * 100,
        label="calm",
    )
    options = {"healthy": "calm", "by": "pump", "running": "a > -50"}
    watched = latejoin.onboard(base, log, "label", **options).bundle
    strange = pd.read_csv(INPUTS / "pool.csv").query("label == 'slow'").drop(columns="label")
    provisional = latejoin.onboard(watched, strange).bundle
    assert provisional.model.site.histories
    assert provisional.model.site.groups
    return {"history": watched, "provisional": provisional}


def curved(seed):
    """Classes that no plane divides, with records enough for the model to gain capacity."""
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(150, 4)), columns=list("abcd"))
    return table.assign(label=np.where(table.a * table.b > 0, "hot", "calm"))


def write_checkpoint(folder, name):
    def stop(row):
        if row["phase"] == STOPS[name] and row["round"] == 2:
            raise StopError

    files = {"checkpoint": folder / f"{name}.checkpoint", "ledgers": folder / "ledgers"}
    with suppress(StopError):
        latejoin.federate(SITES, callback=stop, **files, **SESSION, **SESSIONS[name])
    (folder / "ledgers" / "site-a.ledger.jsonl").rename(folder / f"{name}.ledger.jsonl")
    shutil.rmtree(folder / "ledgers")


if __name__ == "__main__":
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    folder, predictions = Path(sys.argv[1]), {}
    folder.mkdir()
    for name, bundle in bundles().items():
        bundle.save(folder / f"{name}.bundle")
        predictions[name] = bundle.predict(INPUTS / "records.csv").drop(columns="label")
    pd.concat(predictions, names=["bundle", "row"]).to_csv(folder / "predictions.csv")
    for name in STOPS:
        write_checkpoint(folder, name)
