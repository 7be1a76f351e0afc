"""Release 0.3.0 ran this to write the sites' bundles beside it, from synthetic records.

They hold what `format-3/` lacks: a class with two looks, and a site that was then personalized.
"""

import warnings
from pathlib import Path

import pandas as pd

import latejoin

HERE = Path(__file__).parent


def records(name, by):
    table = pd.read_csv(HERE.parent / "format-1" / f"{name}.csv")
    return table.assign(a=table.a + by, d=table.d - by)


def faster(table):
    return table.assign(b=table.b + 40, c=table.c - 40)


if __name__ == "__main__":
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    base = HERE.parent / "format-3" / "sites-differ.bundle"
    calm = records("site-b", 4).query("label == 'calm'")
    pool = pd.concat([records("pool", 4), faster(calm)], ignore_index=True)
    two_looks = latejoin.onboard(base, pool, "label", healthy="calm").bundle
    assert list(two_looks.model.site.looks.classes).count(0) == 2
    two_looks.save(HERE / "two-looks.bundle")
    site = latejoin.onboard(base, records("pool", 4), "label").bundle
    latejoin.personalize(site, records("site-b", 4)).bundle.save(HERE / "personalized.bundle")
    narrowed = latejoin.onboard(site, records("site-b", 4), "label", without=["c"]).bundle
    narrowed.save(HERE / "narrowed.bundle")
