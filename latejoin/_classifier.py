"""A bundle behind scikit-learn's classifier interface."""

from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from latejoin_core.errors import InputError, warn
from latejoin_core.evaluation.scoring import in_spelling_of
from latejoin_core.files import PathLike
from latejoin_core.models.network import chunks, softmax
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables import read_table

Records: TypeAlias = pd.DataFrame | ArrayLike


class Classifier(ClassifierMixin, BaseEstimator):
    """A trained bundle as a scikit-learn classifier. `fit` changes nothing.

    A DataFrame's columns match by name; an array's must be in the order of `feature_names_in_`.
    `classes_` holds the class names as text, sorted as scikit-learn's metrics expect.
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
    def classes_(self) -> np.ndarray:
        return np.array(sorted(self._model.classes), dtype=object)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self._model.features, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.features)

    def fit(self, X: Records | None = None, y: ArrayLike | None = None) -> Self:
        return self

    def predict(self, X: Records) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Records) -> np.ndarray:
        """(records, classes), in the order of `classes_`."""
        model, values = self._model, self._values(X)
        logits = [model.scores(values[rows])[1] for rows in chunks(len(values))]
        return softmax(np.concatenate(logits))[:, np.argsort(np.array(model.classes, dtype=object))]

    def score(self, X: Records, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy. Labels match classes as they do in tables, so 1 is the class "1"."""
        truth = in_spelling_of(self._model.classes, np.asarray(y).astype(str))
        return float(accuracy_score(truth, self.predict(X), sample_weight=sample_weight))

    def _values(self, records: Any) -> np.ndarray:
        features = self._model.features
        if not isinstance(records, pd.DataFrame):
            records = np.asarray(records)
            if records.ndim != 2 or records.shape[1] != len(features):
                raise InputError(
                    f"The array has shape {records.shape}, where (records, {len(features)}) is "
                    "needed. Pass a DataFrame to match features by name."
                )
            records = pd.DataFrame(records, columns=features)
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
