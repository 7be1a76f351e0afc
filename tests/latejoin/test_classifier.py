import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import latejoin


@pytest.fixture(scope="module")
def bundle(paper_bundle, split):
    """Its added classes sort before its old ones, unlike their places in the bundle."""
    return latejoin.onboard(paper_bundle, split.pool, "label").bundle


def test_it_agrees_with_the_bundle_for_frames_arrays_and_files(bundle, split, tmp_path):
    bundle.save(tmp_path / "site.bundle")
    classifier, expected = latejoin.Classifier(tmp_path / "site.bundle"), bundle.predict(split.test)
    for records in (split.test.iloc[:, ::-1], split.test[bundle.features].to_numpy()):
        assert classifier.predict(records).tolist() == expected.prediction.tolist()
        np.testing.assert_allclose(classifier.predict_proba(records).max(1), expected.confidence)
    with pytest.raises(latejoin.InputError, match=r"\(records, 252\) is needed"):
        classifier.predict(np.zeros((2, 3)))


def test_scikit_learns_tools_accept_it(bundle, split):
    classifier, records, labels = latejoin.Classifier(bundle), split.test, split.test.label
    accuracy = (bundle.predict(records).prediction == labels).mean()
    assert is_classifier(classifier)
    assert make_pipeline(clone(classifier)).score(records, labels) == accuracy
    assert cross_val_score(classifier, records, labels, cv=3).mean() == pytest.approx(accuracy)
    assert log_loss(labels, classifier.predict_proba(records)) < 1
    importance = permutation_importance(classifier, records, labels, n_repeats=1, random_state=0)
    assert importance.importances_mean[:2].tolist() == [0, 0]  # the identifier and the label


def test_set_params_replaces_the_bundle(bundle, paper_bundle):
    classifier = latejoin.Classifier(bundle)
    assert len(classifier.classes_) == 9
    assert len(classifier.set_params(bundle=paper_bundle).classes_) == 6
