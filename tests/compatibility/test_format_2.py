"""Release 0.2.0 fitted a bundle to its site by moving the centres. Such a bundle goes on.

That release wrote `personalized-far` as `write_samples.py` writes `personalized`, but moved by 6.
"""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latejoin

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

STORED, INPUTS = Path(__file__).parent / "format-2", Path(__file__).parent / "format-1"
FEATURES = list("abcd")
SITES = {"aligned": ("sites-differ", 4), "personalized-far": ("adaptive", 6)}  # parent and shift


def records(name, by):
    table = pd.read_csv(INPUTS / f"{name}.csv")
    return table.assign(a=table.a + by, d=table.d - by)


def with_new_condition(table):
    new = table[:12].assign(label="later", b=table.b - 30, c=table.c - 30)
    return pd.concat([table, new], ignore_index=True)


@pytest.mark.parametrize("name", SITES)
class TestASitePrivateBundle:
    @pytest.fixture
    def before(self, name):
        return latejoin.load(STORED / f"{name}.bundle")

    @pytest.fixture
    def pool(self, name):
        return records("site-b", SITES[name][1])

    @pytest.fixture
    def keeps_its_site(self, name, tmp_path):
        def check(bundle):
            bundle.save(tmp_path / "later.bundle")
            test = records("site-a", SITES[name][1])
            found = latejoin.load(tmp_path / "later.bundle").predict(test)
            assert list(found.prediction) == list(test.label) and found.unfamiliar.mean() < 0.15
            assert bundle.history.site_private
            latejoin.export(bundle, tmp_path / "model.onnx", double=True)
            served = onnxruntime.InferenceSession(tmp_path / "model.onnx")
            [novelty] = served.run(["novelty"], {"features": test[FEATURES].to_numpy()})
            np.testing.assert_allclose(novelty, found.novelty, rtol=1e-3)

        return check

    def test_takes_a_quiet_pool(self, before, pool, keeps_its_site):
        after = latejoin.onboard(before, pool[FEATURES]).bundle
        assert after.classes == before.classes
        keeps_its_site(after)

    @pytest.mark.parametrize("every", [1, 3, None], ids=["labelled", "in part", "unlabelled"])
    def test_learns_a_new_condition(self, before, pool, keeps_its_site, every):
        pool = with_new_condition(pool)
        labels = pool.label.where(pool.index % every == 0, "") if every else ""
        after = latejoin.onboard(before, pool.assign(label=labels), "label").bundle
        assert after.classes == [*before.classes, "later" if every else "new-1"]
        keeps_its_site(after)

    def test_is_personalized_again_and_goes_on(self, before, pool, keeps_its_site):
        personal = latejoin.personalize(before, pool[::2]).bundle
        after = latejoin.onboard(personal, pool[FEATURES][1::2]).bundle
        keeps_its_site(after)
        assert after.predict(pool).confirmed.mean() > 0.8

    def test_merges_with_and_without_its_site(self, name, before, keeps_its_site):
        pool = with_new_condition(records("site-b", 0))
        other = latejoin.onboard(STORED / f"{SITES[name][0]}.bundle", pool, "label").shared
        fleet, ours = latejoin.merge([before, other]), latejoin.merge([other], site=before)
        assert set(fleet.bundle.classes) == set(ours.bundle.classes) == {*before.classes, "later"}
        assert not fleet.bundle.history.site_private
        keeps_its_site(ours.bundle)
