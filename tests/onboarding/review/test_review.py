import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.tables import read_table

OWN = ["label", "group", "typical", "novelty", "unfamiliar"]


def records(counts, seed, features=("force", "current", "gap")):
    """Synthetic classes, far apart."""
    codes = np.repeat(np.arange(len(counts)), counts)
    values = 12 * np.eye(3)[codes] + np.random.default_rng(seed).normal(size=(len(codes), 3))
    conditions = np.array(["good", "worn", "crack"])[codes]
    return pd.DataFrame(values, columns=list(features)).assign(condition=conditions)


def federated(**options):
    sites = [records([30, 30], seed, **options) for seed in (1, 2)]
    return latejoin.federate(sites, label="condition", engine="inprocess", statistics_only=True)


@pytest.fixture(scope="module")
def base():
    return federated()


@pytest.fixture
def pool():
    return records([20, 20, 25], 3).drop(columns="condition")


@pytest.mark.slow
def test_label_two_cells_and_feed_it_back(base, pool, cli):
    base.save("base.bundle")
    pool.loc[0] = np.nan, np.nan, 1.0
    pool.to_csv("pool.csv", index=False)
    assert cli("onboard", "base.bundle", "pool.csv", "--assignments", "1.csv").status == 0
    sheet = pd.read_csv("1.csv", dtype=str, keep_default_na=False)
    assert list(sheet) == ["record", *OWN, *base.features]
    np.testing.assert_array_equal(read_table("1.csv", features=base.features).values, pool)
    assert list(sheet.record) == [f"row {n}" for n in range(2, 67)]
    assert set(sheet.label) == {""}
    assert list(sheet.loc[0, OWN[1:]]) == ["", "", "", "True"]
    np.testing.assert_allclose(sheet.novelty[1:].astype(float), base.predict(pool[1:]).novelty)
    assert set(sheet.group[40:]) == {"new-1"}

    sheet.loc[sheet.typical.isin(["1", "2"]), "label"] = "crack"
    sheet.to_csv("1.csv", index=False, sep=";", encoding="utf-8-sig")
    for source, target in (("1.csv", "2.csv"), ("2.csv", "3.csv")):
        options = ("--label", "label", "--assignments", target, "--out", "site.bundle")
        finished = cli("onboard", "base.bundle", source, *options)
        assert finished.status == 0
    again = pd.read_csv("3.csv", dtype=str, keep_default_na=False)
    assert again.equals(sheet.replace({"group": {"new-1": "crack"}}))
    assert latejoin.load("site.bundle").classes == ["good", "worn", "crack"]

    forgetful = cli("onboard", "base.bundle", "3.csv", "--assignments", "4.csv", "--out", "4")
    assert "has 2 labels in 'label', which discovery did not use" in forgetful.err
    assert list(pd.read_csv("4.csv").label.dropna()) == ["crack", "crack"]
    twice = cli("onboard", "base.bundle", "4.csv", "--assignments", "4.csv", "--out", "5")
    assert "also an input" in twice.err


def test_typical_records_are_those_on_the_card(base, pool):
    pool = pool.assign(part=[f"P{n}" for n in range(65)]).set_axis(range(200, 135, -1))
    result = latejoin.onboard(base, pool)
    sheet = result.assignments
    assert sheet.index.equals(pool.index)
    assert list(sheet)[:2] == ["part", "label"]
    assert (
        tuple(sheet.dropna(subset="typical").sort_values("typical").part)
        == result.groups[0].typical
    )


@pytest.mark.slow
def test_the_users_own_columns_survive_and_none_piles_up():
    features = ("Novelty", "record", "gap")
    base = federated(features=features)
    pool = records([20, 20, 25], 3, features).drop(columns="condition")
    sheet = latejoin.onboard(base, pool.assign(Group="night shift", label="x")).assignments
    assert list(sheet) == [
        *("record (review)", "Group (input)", "label (input)"),
        *("label", "group", "typical", "novelty (review)", "unfamiliar", *features),
    ]
    for label in (None, "label"):
        pd.testing.assert_frame_equal(latejoin.onboard(base, sheet, label).assignments, sheet)
