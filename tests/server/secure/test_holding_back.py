"""What no sum hides: a column that few sites fill, and the way in which one site differs."""

import numpy as np
import pandas as pd
import pytest

from latejoin_core.errors import InputError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import class_moments
from latejoin_core.models.site_variation import SiteVariation

STATISTICS = {"statistics_only": True}


def said(bundle, text):
    return any(text in warning for warning in bundle.warnings)


def empty(watched, sites, rows=slice(1, None), columns="f0"):
    """A column with no cell at all would be no feature of the site."""
    for name in sites:
        watched.stage.frames[f"site-{name}"].loc[rows, columns] = np.nan


@pytest.mark.parametrize("rows", [slice(2, None), slice(0, 11)], ids=["all but two", "one class"])
def test_a_column_that_one_site_fills_is_named_or_held_back(watched, rows):
    empty(watched, "bcd", rows)
    assert said(watched.run(**STATISTICS), "Too few sites fill 'f0'")
    watched.policies = {"site-a": {"min_class_sites": 3}}
    bundle = watched.run(**STATISTICS)
    assert bundle.features == ["f1", "f2", "f3", "f4", "f5"] and not said(bundle, "Too few")
    assert said(bundle, "Fewer sites fill 'f0' than min-class-sites asks")


def test_a_column_that_three_sites_fill_is_hidden_until_one_of_them_is_lost(watched):
    empty(watched, "d")
    assert not watched.run(**STATISTICS).warnings
    assert said(watched.run(disconnect="site-c:scaling:1", **STATISTICS), "Too few sites fill")
    watched.stage.hold("site-e", "xyz")
    empty(watched, "e")
    watched.policies = {"site-a": {"min_class_sites": 3}}
    bundle = watched.run(disconnect="site-c:scaling:1", **STATISTICS)
    assert bundle.history.sites["site-a"].rounds == {"schema": 1}


@pytest.mark.parametrize("secure", [False, True])
def test_a_nearly_empty_column_counts_as_empty_in_every_reply(watched, assert_same, secure):
    """Left out of scaling alone, its one cell would be the difference of two totals."""
    empty(watched, "d")
    bundle = watched.run(method="paper", secure=secure)
    watched.stage.frames["site-d"].loc[0, "f0"] += 1
    assert_same(bundle, watched.run(method="paper", secure=secure))


def test_holding_back_every_column_is_refused(watched):
    empty(watched, "bc", columns=["f0", "f1", "f2"])
    empty(watched, "ad", columns=["f3", "f4", "f5"])
    with pytest.raises(InputError, match="no column is left"):
        watched.run(min_class_sites=3, **STATISTICS)


OFFSET = np.array([6.0, -6, 6, 6, -6, 6])


def test_the_scatter_between_sites_gives_the_offset_of_one_that_stands_out(watched):
    watched.stage.frames["site-d"].iloc[:, :6] += OFFSET
    model = watched.run(**STATISTICS).model
    direction = np.linalg.eigh(model.parts[SiteVariation].between)[1][:, -1] * model.scaler.scales
    assert abs(direction @ OFFSET) > 0.99 * np.linalg.norm(direction) * np.linalg.norm(OFFSET)
    assert "stands out" in model.disclosure()["site variation"]


@pytest.mark.slow
@pytest.mark.parametrize("session", [STATISTICS, {}, {"method": "paper"}])
def test_one_site_keeps_that_direction_out_of_every_space(watched, assert_same, session):
    for name, frame in watched.stage.frames.items():
        watched.stage.frames[name] = pd.concat([frame] * 2, ignore_index=True)  # enough for units
    watched.stage.frames["site-d"].iloc[:, :6] += OFFSET
    bundle = watched.run(withhold="site-d:variation", **session)
    assert SiteVariation not in bundle.model.parts and said(bundle, "withheld by 'site-d'")
    assert_same(bundle, watched.run(secure=False, withhold="site-d:variation", **session))
    model, sites = bundle.model, watched.stage.sites(bundle.model.settings)
    centres, records = model.parts[Gaussians], [site.records(model) for site in sites]
    assert not centres.units
    for place, space in enumerate(centres.spaces):
        own = [class_moments(centres.points(r.inputs())[place], r.labels, 3) for r in records]
        between = space.moments.scatter - sum(each.scatter for each in own)
        np.testing.assert_allclose(between.diagonal().sum(), np.abs(between).sum(), rtol=1e-3)
