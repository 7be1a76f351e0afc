"""Later pools refine, and no pool counts twice."""

import numpy as np
import pandas as pd
import pytest

import latejoin

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


def unlabelled(table):
    return table.drop(columns="label")


@pytest.fixture(scope="module")
def january(records):
    return records(1, "crack", known=20)


@pytest.fixture(scope="module")
def first(base, january):
    bundle = latejoin.onboard(base, unlabelled(january)).bundle
    assert bundle.classes[3:] == ["new-1"]
    return bundle


def test_a_later_pool_improves_the_sites_class_only_with_a_label(first, records, accuracy):
    named, pool = latejoin.rename(first, {"new-1": "crack"}), records(2, "crack", known=20)
    assert latejoin.onboard(named, unlabelled(pool)).bundle.model.counts[-1] == 20
    quiet = latejoin.onboard(named, pool.assign(label=[""] * 79 + ["crack"]), "label")
    assert quiet.bundle.classes == named.classes and "Refined 'crack'" in quiet.finding
    assert quiet.bundle.model.counts[-1] >= named.model.counts[-1] + 15
    result = latejoin.onboard(quiet.bundle, unlabelled(records(3, "crack", "leak", known=20)))
    assert [group.name for group in result.groups] == ["new-1"]
    assert accuracy(result.bundle, "crack", "leak", leak="new-1") > 0.98


def test_a_refined_class_has_the_mean_of_all_its_records(base, site, records):
    bundle = site(site(base, 1, "crack", each=5), 2, "crack", each=30)
    both = pd.concat([records(1, "crack", each=5), records(2, "crack", each=30)])
    inputs = base.model.inputs(unlabelled(both[both.label == "crack"]).to_numpy())
    moments = bundle.model.classifier.spaces[0].moments
    assert moments.counts[-1] == bundle.model.counts[-1] == 35
    np.testing.assert_allclose(moments.means[-1], inputs.mean(axis=0), atol=1e-12)


def test_the_same_pool_changes_nothing_in_any_order_or_file(first, january, tmp_path):
    unlabelled(january).sample(frac=1, random_state=0).to_csv(tmp_path / "again.csv", index=False)
    first.save(tmp_path / "first.bundle")
    result = latejoin.onboard(tmp_path / "first.bundle", tmp_path / "again.csv", seed=3)
    assert (result.bundle.digest, result.groups) == (first.digest, [])
    assert "already counted these 80 records" in result.finding
    assert len(result.assignments) == 80
    stricter = latejoin.onboard(first, unlabelled(january), quantile=0.99).bundle
    assert stricter.model.threshold > first.model.threshold
    assert stricter.model.counts.tolist() == first.model.counts.tolist()


def test_the_same_pool_with_labels_takes_the_place_of_its_first_reading(first, january):
    result = latejoin.onboard(first, january, "label")
    assert result.bundle.classes[3:] == ["crack"] and result.bundle.model.counts[-1] == 20
    assert "and with it 'new-1'" in result.warnings[-1]
    assert latejoin.onboard(result.bundle, january, "label").bundle is result.bundle
    sibling = latejoin.rename(first, {"hot": "warm"})
    assert latejoin.merge([result.bundle, sibling]).bundle.model.counts[3:].tolist() == [20]


@pytest.mark.parametrize("late", ["crack", "leak"])
def test_an_export_that_repeats_last_months_counts_only_its_new_rows(base, january, records, late):
    bundle, february = latejoin.onboard(base, january, "label").bundle, records(2, late, each=7)
    result = latejoin.onboard(bundle, pd.concat([january, february]), "label")
    assert "80 records that an earlier pool also held" in result.finding
    assert result.bundle.model.counts[3:].sum() == 27
    repeated, alone = result.bundle.model, latejoin.onboard(bundle, february, "label").bundle.model
    moments, expected = (each.classifier.spaces[0].moments for each in (repeated, alone))
    assert moments.degrees_of_freedom == expected.degrees_of_freedom < 180 + 80 + len(february)
    np.testing.assert_allclose(moments.scatter, expected.scatter, rtol=1e-4, atol=1e-4)
    assert repeated.site.own.counts.sum() == 80 + len(february)
    assert repeated.site.residuals[1] == alone.site.residuals[1]


def test_a_stray_record_or_two_refine_nothing(base, site):
    """The difference of two bundles would give them away."""
    bundle = site(base, 1, "crack")
    assert site(bundle, 2, "crack", each=2).model.counts[-1] == 20


def test_a_merged_bundle_comes_back_to_its_site_and_is_aligned_without_counting(base, records):
    pool = records(1, "crack", known=20, shift=3.0, crack="split")
    ours = latejoin.onboard(base, pool, "label").bundle
    theirs = latejoin.onboard(base, records(2, "crack", "leak", each=30), "label").bundle
    fleet = latejoin.merge([latejoin.rename(ours, {"split": "crack"}), theirs]).bundle
    assert ours.model.site_centres and not fleet.model.site_centres
    result = latejoin.onboard(fleet, pool, "label")
    assert result.bundle.model.site_centres and result.bundle.history.site_private
    assert result.bundle.classes == fleet.classes
    assert result.bundle.model.counts.tolist() == fleet.model.counts.tolist()
    assert latejoin.onboard(result.bundle, pool, "label").bundle is result.bundle


def test_a_site_keeps_its_own_word_for_a_class_that_was_joined(base, site, records):
    fleet = latejoin.merge(
        [site(base, 1, "crack"), site(base, 2, "crack", crack="split")], "similar"
    )
    result = latejoin.onboard(fleet.bundle, records(3, "crack", crack="Split"), "label")
    assert result.bundle.classes[3:] == ["crack"] and result.bundle.model.counts[-1] == 60
    assert "Read the label 'Split' as 'crack'" in result.warnings[0]
