import numpy as np
import pytest

import latejoin
from benchmarks.gas import DRIFTED, batches, draw, federation
from latejoin import InputError

EACH = {"a": 20, "b": 20, "c": 20, "d": 20}


def doubts(result):
    return [warning for warning in result.warnings if "drift" in warning]


def onboarded(base, pool, **options):
    return latejoin.onboard(base, pool.drop(columns="label"), **options)


@pytest.fixture(scope="module")
def reference(plant):
    return plant(10, drift=1, a=5, b=5, c=5, d=5)


@pytest.mark.parametrize("start", ["base", "paper_base"])
def test_a_drifted_pool_is_doubted_and_a_novel_one_is_not(request, start, plant):
    base = request.getfixturevalue(start)
    *_, warning = doubts(onboarded(base, plant(11, drift=1, **EACH)))
    assert "--reference" in warning
    assert not doubts(onboarded(base, plant(12, **EACH)))
    assert not doubts(onboarded(base, plant(13, a=6, b=6, c=6, d=6, e=24, f=24)))


def test_a_mild_offset_is_seen_although_some_records_are_typical(base, plant):
    (warning,) = doubts(onboarded(base, plant(14, drift=0.3, **EACH), groups=1))
    assert warning.startswith("This pool does not show")


def test_labels_settle_whether_a_strange_pool_is_new(base, plant):
    novel = plant(15, e=24, f=24)
    assert "look new" in doubts(onboarded(base, novel))[0]
    assert not doubts(latejoin.onboard(base, novel, "label"))
    told = latejoin.onboard(base, plant(11, drift=1, **EACH), "label")
    assert not doubts(told) and told.finding.startswith("Aligned 4 known conditions")


def test_a_reference_aligns_the_model_and_its_screen(base, plant, reference, unseen):
    result = onboarded(base, plant(11, drift=1, **EACH), reference=reference)
    assert (result.groups, result.warnings) == ([], [])
    assert result.bundle.history.site_private
    assert (result.bundle.predict(unseen).prediction == unseen.label).mean() > 0.9


@pytest.mark.slow
def test_the_recalibrated_screen_flags_one_in_twenty_on_average(base, plant, unseen):
    """Twenty records set the threshold only roughly, so a single reference proves nothing."""
    references = (plant(seed, drift=1, a=5, b=5, c=5, d=5) for seed in range(20, 40))
    aligned = (onboarded(base, unseen[:9], reference=each, groups=0).bundle for each in references)
    flagged = [bundle.predict(unseen).unfamiliar.mean() for bundle in aligned]
    assert base.predict(unseen).unfamiliar.mean() > 0.5
    assert np.mean(flagged) == pytest.approx(0.05, abs=0.03)


def test_a_new_condition_is_still_found_at_a_drifted_site(base, plant, reference, decisions):
    result = onboarded(base, plant(16, drift=1, a=6, b=6, c=6, d=6, e=24), reference=reference)
    assert [group.name for group in result.groups] == ["new-1"]
    test = plant(17, drift=1, e=40, **EACH)
    assert (decisions(result.bundle, test) == test.label.replace("e", "new-1")).mean() > 0.9


def test_a_reference_moves_the_site_to_meet_the_experts(paper_base, plant, reference, unseen):
    pool = plant(11, drift=1, a=10, b=10, c=10, d=10)
    after = onboarded(paper_base, pool, reference=reference, neighbours=20).bundle.predict(unseen)
    assert paper_base.predict(unseen).unfamiliar.mean() > 0.9 and after.unfamiliar.mean() < 0.25
    assert (after.prediction == unseen.label).mean() > 0.9


def test_without_moments_a_reference_only_recalibrates(without_moments, plant, reference, unseen):
    result = onboarded(without_moments, plant(11, drift=1, **EACH), reference=reference, groups=0)
    assert "`moments` release" in result.warnings[0]
    assert result.bundle.predict(unseen).unfamiliar.mean() < 0.2


def test_a_thin_reference(base, plant):
    pool = plant(11, drift=1, **EACH)
    first, second, *_ = onboarded(base, pool, reference=plant(18, 1, a=5, b=1)).warnings
    assert "only 6 reference records" in first
    assert "no record of 'c' and 'd'" in second
    with pytest.raises(InputError, match="4 distinct records"):
        onboarded(
            base, pool, reference=plant(18, 1, a=2, b=2).sample(40, replace=True, random_state=0)
        )


def test_the_command_finds_the_references_labels(cli, base, plant, reference):
    base.save("base.bundle")
    plant(11, drift=1, **EACH).drop(columns="label").to_csv("pool.csv", index=False)
    reference.rename(columns={"label": "state"}).to_csv("known.csv", index=False)
    command = ("onboard", "base.bundle", "pool.csv", "--out", "site.bundle")
    assert "drift" in cli(*command).err
    unnamed = cli(*command, "--reference", "known.csv")
    assert unnamed.status == 2 and "--label" in unnamed.err
    done = cli(*command, "--reference", "known.csv", "--label", "state")
    assert done.status == 0 and done.out.startswith("Aligned with 20 reference records. No new")
    assert cli(*command, "--reference", "known.csv", "--out", "known.csv").status == 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*sensor drift")
def test_drifted_gas_sensors(shared_data):
    gas = batches(shared_data)
    base = federation(gas, records=12)
    for number in DRIFTED:
        random = np.random.default_rng(number)
        reference, rest = draw(gas[number], 5, random)
        pool = draw(rest, 20, random)[0]
        alone, told = onboarded(base, pool), onboarded(base, pool, reference=reference)
        assert doubts(alone) and alone.evidence.found.differs
        assert not told.groups
        assert (told.bundle.predict(pool).prediction == pool.label).mean() > 0.85
