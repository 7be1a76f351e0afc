import numpy as np
import pandas as pd
import pytest

import latejoin
from client.opening import NodeConfig, deployed_site
from latejoin_core.session.site_table import mended, relabelled
from latejoin_core.tables import read_table
from latejoin_core.tables.cleaning import cleaned

QUICK = {"engine": "inprocess", "statistics_only": True}


def plant(seed):
    """Synthetic: twelve records each of three conditions."""
    classes = np.repeat([0, 1, 2], 12)
    values = np.random.default_rng(seed).normal(size=(36, 3)) + 8 * np.eye(3)[classes] + 100
    labels = np.array(["good", "worn", "load=2"])[classes]
    return pd.DataFrame(values.round(3), columns=["force", "current", "heat"]).assign(label=labels)


@pytest.mark.parametrize("cell", [-9999, 101_234, 2**31 - 1])
def test_a_bad_cell_is_named_and_changes_no_other_result(tmp_path, cell):
    a, b, records = plant(1), plant(2), plant(3)
    clean = latejoin.federate([a, b], **QUICK).predict(records)
    b.loc[5, "current"] = cell
    b.to_csv(tmp_path / "b.csv", index=False)
    with pytest.warns(latejoin.LatejoinWarning, match=f"b.csv, row 7, column 'current': {cell} "):
        bundle = latejoin.federate([a, tmp_path / "b.csv"], **QUICK)
    assert not bundle.warnings  # the bundle travels, so it quotes no cell
    spoiled = bundle.predict(records)
    assert spoiled.prediction.equals(clean.prediction)
    np.testing.assert_allclose(spoiled.novelty, clean.novelty, rtol=0.15)


@pytest.mark.parametrize("reading", [0.0, 101.5])
def test_a_column_that_is_stuck_throughout_is_named(reading):
    stuck = plant(3).assign(heat=reading)
    with pytest.warns(latejoin.LatejoinWarning) as told:
        latejoin.federate([plant(1), plant(2), stuck], **QUICK)
    assert any("site-c, 'heat' never changes" in str(each.message) for each in told)
    model = latejoin.federate([plant(1), plant(2)], **QUICK).model
    pool = cleaned(read_table(stuck), model)
    assert np.isnan(pool.values).sum(axis=0).tolist() == [0, 0, 36]
    assert "column 'heat'" in pool.warnings[-1]


def test_a_record_of_nothing_but_codes_is_not_made_up():
    frame = plant(1)
    frame.iloc[4, :3] = -9999
    assert np.flatnonzero(~mended(read_table(frame, label="label"), 3).usable).tolist() == [4]


def test_a_deployed_site_mends_and_relabels_its_own_table(tmp_path):
    frame = plant(1)
    frame.loc[0, "heat"] = 65535
    frame.to_csv(tmp_path / "north.csv", index=False)
    site = deployed_site(NodeConfig(data=str(tmp_path / "north.csv"), relabel="good=OK"))
    assert site.table.values[0, 2] == pytest.approx(frame.heat[1:12].mean())
    assert "row 2, column 'heat'" in site.table.warnings[0]
    assert set(site.introduction.records) == {"OK", "worn", "load=2"}


@pytest.mark.parametrize(
    ("rules", "labels"),
    [
        (["good=worn", "Worn=good"], ["worn", "good", "load=2"]),
        (["load=2=heavy"], ["good", "worn", "heavy"]),
        (["load=2=WORN"], ["good", "worn", "worn"]),
    ],
)
def test_rules_apply_all_at_once(rules, labels):
    assert relabelled(read_table(plant(1), label="label"), rules).labels[::12].tolist() == labels


@pytest.mark.parametrize(
    ("relabel", "message"),
    [
        (["good=worn"], "write SITE:OLD=NEW"),
        (["site-a:fine=good"], "OLD is one of 'good'"),
        (["site-a:good="], "write OLD=NEW"),
        (["site-a:good=x", "site-a:good=y"], "twice"),
        ({"good": "worn"}, "maps each site"),
    ],
)
def test_a_rule_that_cannot_apply_is_refused(relabel, message):
    with pytest.raises(latejoin.InputError, match=message):
        latejoin.federate([plant(1)], relabel=relabel, **QUICK)
