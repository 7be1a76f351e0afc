"""`latejoin.federate` on the tables that real federations bring."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin import InputError, LatejoinWarning
from latejoin_core.models.network import Network
from latejoin_core.models.summaries import Prototypes


@pytest.fixture
def sites(split):
    return [site.copy() for site in split.sites.values()]


@pytest.mark.parametrize("method", ["paper", "adaptive"])
@pytest.mark.slow
def test_a_site_may_lack_a_class_and_a_class_may_have_one_holder(sites, split, method):
    sites[0] = sites[0].query("label not in ['new-clean', 'worn-clean']")
    sites[1] = sites[1].query("label != 'worn-clean'")
    bundle = latejoin.federate(sites, method=method, engine="inprocess")
    assert bundle.model.counts.tolist() == [12, 18, 18, 6, 18, 18]
    prototypes = bundle.model.parts[Prototypes]
    assert np.bincount(prototypes.classes, prototypes.counts).tolist() == [12, 18, 18, 6, 18, 18]
    known = split.test[split.test.label.isin(bundle.classes)]
    assert (bundle.predict(known).prediction == known.label).mean() > 0.75


@pytest.mark.slow
def test_column_order_case_and_label_spelling_do_not_matter(sites, quick):
    tidy = latejoin.federate(sites, engine="inprocess", **quick)
    sites[1] = sites[1].iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()} ")
    sites[2]["label"] = sites[2].label.str.title() + " "
    untidy = latejoin.federate(sites, engine="inprocess", **quick)
    pd.testing.assert_frame_equal(untidy.predict(sites[0]), tidy.predict(sites[0]), rtol=1e-4)


def test_constant_features_duplicates_and_empty_cells_work(sites, quick):
    sites = [pd.concat([site, site[:5]], ignore_index=True).assign(power_01=7.0) for site in sites]
    sites[0].loc[3, "power_02"] = np.nan
    with pytest.warns(LatejoinWarning, match="empty cell"):
        bundle = latejoin.federate(sites, engine="inprocess", **quick)
    sites[0].loc[4, bundle.features[5:]] = np.nan
    with pytest.warns(LatejoinWarning):
        predicted = bundle.predict(sites[0])
    assert predicted.filled[:5].tolist() == [0, 0, 0, 1, 247]
    assert (predicted.prediction[4], predicted.unfamiliar[4]) == ("", True)
    assert np.isfinite(predicted.novelty.drop(4)).all()


def test_other_units_draw_a_warning(sites, quick):
    sites[2]["force_07"] *= 1000
    with pytest.warns(LatejoinWarning, match="At site-c the mean of 'force_07' lies far"):
        latejoin.federate(sites, engine="inprocess", **quick)


def test_arguments_override_the_settings_file(sites, quick, tmp_path):
    (tmp_path / "s.toml").write_text('method = "paper"\nseed = 4\nbase-rounds = 9\nwidths = [8, 4]')
    bundle = latejoin.federate(sites, engine="inprocess", config=tmp_path / "s.toml", **quick)
    settings = bundle.model.settings
    assert (settings.method, settings.seed, settings.base_rounds) == ("paper", 4, 3)
    assert bundle.model.parts[Network].widths == (252, 8, 4, 6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda s: [s[0], s[1].drop(columns="sound_03")],
            "site-b has no numeric column 'sound_03'",
        ),
        (lambda s: [site.drop_duplicates("label") for site in s], "can describe 0 classes"),
        (lambda s: s[0], "a list of tables"),
        (lambda s: [], "1 to 1,000 sites"),
        (lambda s: s * 334, "1 to 1,000 sites"),
        (lambda s: ["one/a.csv", "two/a.csv"], "Two sites would be named 'a'"),
    ],
)
def test_tables_that_cannot_federate_are_refused(sites, spoil, message):
    with pytest.raises(InputError, match=message):
        latejoin.federate(spoil(sites), engine="inprocess")


@pytest.mark.slow
def test_two_files_that_write_one_number_two_ways_are_told_so(cli):
    for site, size in (("a", "2.5"), ("b", "2.50")):
        rows = (f"{at % 2 * 9 + at / 50},{size if at % 2 else 4}\n" for at in range(40))
        Path(f"{site}.csv").write_text("force,label\n" + "".join(rows))
    twins = "'2.5' and '2.50' are different classes"
    federate = [
        "federate",
        "a.csv",
        "b.csv",
        "--engine",
        "inprocess",
        "--set",
        "statistics-only=true",
        "--out",
        "base.bundle",
    ]
    assert twins in cli(*federate).err
    assert twins not in cli(*federate, "--relabel", "b:2.50=2.5").err
    assert twins in cli("evaluate", "base.bundle", "b.csv").err
    assert twins not in cli("evaluate", "base.bundle", "a.csv").err


class Dataset:
    """As much of Hugging Face's as is used: it keeps a class as its number."""

    def __init__(self, frame):
        codes, names = pd.factorize(frame.label)
        self._frame = frame.assign(label=codes, __index_level_0__=np.arange(len(frame)) ** 2)
        self.features = {"label": SimpleNamespace(names=list(names))}

    def to_pandas(self):
        return self._frame.copy()


def test_sites_may_be_a_mapping_of_any_kinds_of_table(sites, split, tmp_path):
    sites[0].to_csv(tmp_path / "first.csv", index=False)
    named = {"north": tmp_path / "first.csv", "south": Dataset(sites[1]), 3: sites[2]}
    quick = {"engine": "inprocess", "statistics_only": True}
    bundle, plain = latejoin.federate(named, **quick), latejoin.federate(sites, **quick)
    assert list(bundle.history.sites) == ["3", "north", "south"]
    assert (bundle.classes, bundle.features) == (plain.classes, plain.features)
    expected = latejoin.evaluate(plain, split.test).by_class
    pd.testing.assert_frame_equal(latejoin.evaluate(bundle, Dataset(split.test)).by_class, expected)


@pytest.mark.parametrize("names", [["../north", "south"], ["a:b", "south"], ["North", "north"]])
def test_a_name_that_cannot_be_a_sites_is_refused(sites, names):
    with pytest.raises(latejoin.InputError, match=r"cannot name a site|Two sites"):
        latejoin.federate(dict(zip(names, sites, strict=False)), engine="inprocess")
