import pandas as pd
import pytest

from latejoin_core.errors import InputError
from latejoin_core.evaluation.datasets import Shares, deal, open_dataset, roomy_shares, welds


def test_the_welds_are_dealt_as_in_the_paper_with_no_record_twice(split):
    assert [len(site) for site in split.sites.values()] == [36, 36, 36]
    assert (len(split.pool), len(split.test)) == (108, 54)
    everything = pd.concat([*split.sites.values(), split.pool, split.test])
    assert everything.weld.nunique() == 270
    assert everything.select_dtypes("number").shape == (270, 252)
    assert not any(site.label.str.startswith("damaged").any() for site in split.sites.values())
    assert roomy_shares(welds()) == Shares()


def test_a_small_class_has_its_shares_cut_in_proportion():
    data = welds()
    halved = type(data)(data.title, data.table.iloc[::2], data.label, data.late)
    split = deal(halved, Shares(), seed=1)
    assert (
        set(split.sites["site-c"].label.value_counts())
        == set(split.test.label.value_counts())
        == {3}
    )


def test_late_classes_must_exist_and_leave_two_behind():
    assert open_dataset("digits", late=["1.0", " 4"]).late == ("1", "4")
    with pytest.raises(InputError, match="has no class 'rusty'"):
        open_dataset("welds", late=["rusty"])
    with pytest.raises(InputError, match="At least two must stay"):
        open_dataset("digits", late=list("123456789"))
