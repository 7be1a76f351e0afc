import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.ensemble import VotingClassifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import latejoin


@pytest.fixture(scope="module")
def bundle(paper_bundle, split):
    """Its added classes sort before its old ones, unlike their places in the bundle."""
    return latejoin.onboard(paper_bundle, split.pool, "label").bundle


@pytest.mark.slow
def test_it_agrees_with_the_bundle_for_frames_arrays_and_files(bundle, split, tmp_path):
    bundle.save(tmp_path / "site.bundle")
    classifier, expected = latejoin.Classifier(tmp_path / "site.bundle"), bundle.predict(split.test)
    for records in (split.test.iloc[:, ::-1], split.test[bundle.features].to_numpy()):
        assert classifier.predict(records).tolist() == expected.prediction.tolist()
        np.testing.assert_allclose(classifier.predict_proba(records).max(1), expected.confidence)
    with pytest.raises(latejoin.InputError, match=r"\(records, 252\) is needed"):
        classifier.predict(np.zeros((2, 3)))


@pytest.mark.slow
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


def blobs(features, names):
    """A bundle of three classes that lie far apart, with its records and their labels."""
    codes = np.arange(30) % 3
    values = np.random.default_rng(0).normal(size=(30, features)) + 9 * codes[:, None]
    labels = np.array(names)[codes]
    table = pd.DataFrame(values).add_prefix("f").assign(label=labels)
    bundle = latejoin.federate([table, table], engine="inprocess", statistics_only=True)
    return bundle, values, labels


@pytest.mark.parametrize("names", [[2, 10, 1], [0, 1, 2], ["worn", "good", "loose"]])
def test_labels_come_back_in_the_type_that_fit_saw(names):
    bundle, values, labels = blobs(2, names)
    classifier = latejoin.Classifier(bundle)
    assert classifier.predict(pd.DataFrame(values)).tolist() == list(map(str, labels))
    assert classifier.score(values, labels[:, None]) == 1
    assert cross_val_score(classifier, values, labels, scoring="f1_macro", cv=2).min() == 1
    assert cross_val_score(classifier, values, labels, scoring="roc_auc_ovr", cv=2).min() == 1
    for voting in ("hard", "soft"):
        vote = VotingClassifier([("a", classifier), ("b", classifier)], voting=voting)
        assert vote.fit(values, labels, sample_weight=np.ones(30)).score(values, labels) == 1
    assert classifier.fit(values, labels).classes_.tolist() == sorted(names)


# What only a classifier that is trained by `fit` can do, and one refusal that is on purpose.
CANNOT_PASS = {
    "check_all_zero_sample_weights_error": "weights change nothing",
    "check_classifiers_classes": "the classes are the bundle's",
    "check_classifiers_one_label": "the classes are the bundle's",
    "check_classifiers_one_label_sample_weights": "the classes are the bundle's",
    "check_classifiers_train": "fit trains nothing",
    "check_dtype_object": "the features are the bundle's",
    "check_estimators_dtypes": "the features are the bundle's",
    "check_estimators_pickle": "it holds a mostly empty record, which is refused",
    "check_n_features_in": "the features are known before fit",
    "check_n_features_in_after_fitting": "the features are the bundle's",
    "check_sample_weight_equivalence_on_dense_data": "the features are the bundle's",
    "check_sample_weights_shape": "weights change nothing",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning", "ignore:Skipping check")
def test_scikit_learns_own_checks():
    """They bring records of two features or of three, so each must pass with one of two bundles."""
    failed = []
    for features in (2, 3):
        results = check_estimator(latejoin.Classifier(blobs(features, [0, 1, 2])[0]), on_fail=None)
        failed.append({one["check_name"] for one in results if one["status"] == "failed"})
    assert len(results) > 50
    assert failed[0] & failed[1] <= CANNOT_PASS.keys()
