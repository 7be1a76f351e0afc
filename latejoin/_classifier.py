"""A bundle behind scikit-learn's classifier interface."""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import (
    Tags,
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets

from latejoin_core.errors import InputError, warn
from latejoin_core.evaluation.scoring import in_spelling_of
from latejoin_core.files import PathLike
from latejoin_core.models.network import chunks, softmax
from latejoin_core.names import label_key, listing
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables import read_table
from latejoin_core.tables.choices import choosing

Records: TypeAlias = pd.DataFrame | ArrayLike


class Classifier(ClassifierMixin, BaseEstimator):
    """A trained bundle as a scikit-learn classifier. `fit` trains nothing.

    A DataFrame's columns match by name; an array's must be in the order of `feature_names_in_`.
    `classes_` holds the class names as text, sorted as scikit-learn's metrics expect, or as
    numbers once `fit` has been given labels that are numbers.
    """

    def __init__(self, bundle: Bundle | PathLike) -> None:
        self.bundle = bundle

    @property
    def _model(self) -> Predictor:
        source, opened = self.__dict__.get("_opened", (None, None))
        if source is not self.bundle:  # `set_params` may have replaced it
            source, opened = self._opened = self.bundle, as_bundle(self.bundle)
        return opened.model

    @property
    def _labels(self) -> np.ndarray:
        """What each of the bundle's classes is called here, in the bundle's order."""
        source, labels = getattr(self, "_numbered", ((), np.empty(0)))
        is_current = source == self._model.classes  # see `set_params`
        return labels if is_current else np.array(self._model.classes, dtype=object)

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self._labels)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self._model.features, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.features)

    def fit(
        self,
        X: Records | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Take up the type of `y`'s labels, so that predictions can be compared with them."""
        self._numbered: tuple[Any, Any] = None, None
        if X is not None and not isinstance(X, pd.DataFrame):
            check_array(X, dtype=None, ensure_all_finite=False)
        if y is None:
            return self
        labels = column_or_1d(y, warn=True)
        check_consistent_length(X, labels, sample_weight)
        if labels.dtype.kind in "iufb":
            assert_all_finite(labels, input_name="y")
            self._numbered = self._model.classes, _as_numbers(self._model.classes, labels)
        return self

    def predict(self, X: Records) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Records) -> np.ndarray:
        """(records, classes), in the order of `classes_`."""
        model, values = self._model, self._values(X)
        logits = [model.scores(values[rows])[1] for rows in chunks(len(values))]
        return softmax(np.concatenate(logits))[:, np.argsort(self._labels)]

    def score(self, X: Records, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy. Labels match classes as they do in tables, so 1 is the class "1"."""
        names = self.classes_ if self.classes_.dtype == object else self.classes_.astype(str)
        truth = in_spelling_of(tuple(names), column_or_1d(y).astype(str))
        predicted = names[self.predict_proba(X).argmax(axis=1)].astype(object)
        return float(accuracy_score(truth, predicted, sample_weight=sample_weight))

    def _values(self, records: Any) -> np.ndarray:
        features = self._model.features
        # As in scikit-learn, numbered columns have no names, unless the features are so named.
        is_named = isinstance(records, pd.DataFrame) and (
            records.columns.inferred_type != "integer" or {*features} <= {*map(str, records)}
        )
        if not is_named:
            try:
                records = check_array(records, dtype=None, ensure_all_finite=False)
            except ValueError as error:
                raise InputError(str(error)) from error
            if records.shape[1] != len(features):
                raise InputError(
                    f"X has {records.shape[1]} features, but Classifier is expecting "
                    f"{len(features)} features as input: (records, {len(features)}) is needed. "
                    "Pass a DataFrame to match features by name."
                )
            records = pd.DataFrame(records, columns=features)
        with choosing(time="none", every=None):  # scikit-learn wants an answer for each row
            table = read_table(records, features=features)
        warn(table.warnings)
        if not table.usable.all():
            raise InputError(
                "A mostly empty record has no class. Drop it, or let Bundle.predict mark it."
            )
        return table.values

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.allow_nan = False, True
        return tags


def _as_numbers(classes: Sequence[str], seen: np.ndarray) -> np.ndarray:
    """(classes,) the number that stands for each class among the labels `seen`.

    It is the class's name, or else its rank: ensembles fit their members to 0, 1, 2 and so on.
    """
    keys = pd.Series(map(label_key, classes)).replace({"true": "1", "false": "0"})
    named = pd.to_numeric(keys, errors="coerce")
    is_named = named.notna().all() and named.is_unique  # 1.1 and 1.10 are one number
    if not np.isin(seen, named).any():
        check_classification_targets(seen)
    if np.array_equal(np.unique(seen), np.arange(len(classes))):
        order = named.to_numpy() if is_named else np.array(classes, dtype=object)
        return order.argsort().argsort().astype(seen.dtype)
    if is_named:
        return named.to_numpy().astype(np.result_type(named.dtype, seen.dtype))
    warn([f"The labels are numbers, but the classes are {listing(classes)}. They stay text."])
    return np.array(classes, dtype=object)
