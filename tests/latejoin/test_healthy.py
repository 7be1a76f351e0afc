"""The name of the healthy class, from the federation to the last merge."""

import json

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin._federating import run_federation
from latejoin_core.session.federation import Federation, read_sites
from latejoin_core.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

PLACES = {"good": 0, "OK": 0, "loose": 1, "worn": 2, "idle": 3, "cracked": 4}
QUICK = {"engine": "inprocess", "statistics_only": True}


def plant(seed, **counts):
    """Synthetic records: each condition raises one feature."""
    labels = np.repeat(list(counts), list(counts.values()))
    values = np.random.default_rng(seed).normal(size=(len(labels), 6))
    values[np.arange(len(labels)), [PLACES[name] for name in labels]] += 12
    return pd.DataFrame(values, columns=list("uvwxyz")).assign(label=labels)


SITES = [plant(seed, good=30, loose=15, worn=15) for seed in range(3)]


@pytest.fixture(scope="module")
def base():
    return latejoin.federate(SITES, healthy="GOOD ", **QUICK)


@pytest.fixture(scope="module")
def unnamed():
    return latejoin.federate(SITES, **QUICK)


def test_the_bundle_keeps_the_name_in_its_own_spelling(base, unnamed, tmp_path):
    base.save(tmp_path / "base.bundle")
    assert latejoin.load(tmp_path / "base.bundle").healthy == "good"
    assert unnamed.healthy is None


def test_an_unknown_name_is_refused_with_its_near_miss(base):
    with pytest.raises(latejoin.InputError, match=r"no class 'god' .* Did you mean 'good'"):
        latejoin.federate(SITES, healthy="god", **QUICK)
    with pytest.raises(latejoin.InputError, match="Choose from 'good', 'loose' and 'worn'"):
        latejoin.onboard(base, SITES[0], healthy="normal")


def test_a_server_that_sees_no_table_checks_the_name_itself():
    def served(name):
        settings = Settings(healthy=name, statistics_only=True)
        return run_federation(Federation(read_sites(SITES, "label"), settings), "inprocess")

    assert served("GOOD").healthy == "good"
    with pytest.raises(latejoin.InputError, match="Did you mean 'good'"):
        served("god")


def test_a_number_can_name_the_class():
    coded = [site.assign(label=site.label.map(PLACES)) for site in SITES]
    assert latejoin.federate(coded, healthy=0, **QUICK).healthy == "0"


def test_the_name_follows_relabelling():
    sites = [*SITES[:2], plant(5, OK=30, worn=15)]
    rules = {"site-c": {"OK": "good"}}
    assert latejoin.federate(sites, healthy="OK", relabel=rules, **QUICK).healthy == "good"


def test_onboarding_stores_the_name_even_if_nothing_is_new(unnamed):
    named = latejoin.onboard(unnamed, plant(7, good=40), healthy="good").bundle
    assert named.healthy == "good"
    assert latejoin.onboard(named, plant(8, good=30, cracked=20)).bundle.healthy == "good"


def test_the_name_may_come_with_the_pool_and_goes_with_its_class(base):
    grown = latejoin.onboard(base, plant(7, good=20, idle=20), "label", healthy="Idle").bundle
    assert grown.healthy == "idle"
    assert latejoin.rename(grown, {"idle": "good"}).healthy == "good"
    assert latejoin.rename(grown, drop=["idle"]).healthy is None


def test_the_name_follows_renaming_and_merging(base):
    one = latejoin.onboard(base, plant(7, good=20, idle=20), "label").bundle
    other = latejoin.onboard(base, plant(8, good=20, cracked=20), "label").bundle
    renamed = latejoin.rename(one, {"good": "fine"})
    assert renamed.healthy == "fine"
    assert latejoin.merge([other, renamed]).bundle.healthy == "fine"


def test_bundles_that_disagree_merge_without_a_name(base):
    one = latejoin.onboard(base, plant(7, good=20, idle=20), "label", healthy="idle").bundle
    other = latejoin.onboard(base, plant(8, good=20, cracked=20), "label").bundle
    merged = latejoin.merge([one, other])
    assert merged.bundle.healthy is None
    assert any("'good' and 'idle' healthy" in warning for warning in merged.warnings)


def test_the_commands_take_and_show_the_name(cli, tmp_path):
    for name, site in zip("abc", SITES, strict=True):
        site.to_csv(tmp_path / f"{name}.csv", index=False)
    session = ("--engine", "inprocess", "--set", "statistics-only=true")
    assert cli("federate", "a.csv", "b.csv", *session, "--healthy", "good").status == 0
    assert "Healthy records are those of 'good'" in cli("inspect", "base.bundle").out
    assert cli("onboard", "base.bundle", "c.csv", "--healthy", "worn").status == 0
    assert json.loads(cli("inspect", "site.bundle", "--json").out)["healthy"] == "worn"
