"""Our features against other spectra and TSFEL's, on recordings or speeds held out whole.

python -m benchmarks.recordings FOLDER, where FOLDER holds the two archives of docs/tables.md.
"""

import sys
import time
import warnings
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import latejoin
from latejoin_core.recordings.formulas import feature_names
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.tables import read_table

# The window, the rate, where the label is, and the part of a file's path that is held out.
ARCHIVES = {
    "motor_currents": (1000, 1000, "folder", r"(\d+)\.csv"),
    "bearing_vibration": (2048, 51200, "name", r"rpm(\d+)"),
}
MODELS = {
    "Extra trees": ExtraTreesClassifier(300, random_state=0),
    "Logistic": LogisticRegression(max_iter=2000),
    "Shrunk LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
}


def tsfel_features(path: Path, files: list[str], window: int, rate: int) -> np.ndarray:
    import tsfel

    settings, rows = tsfel.get_features_by_domain(), []
    with zipfile.ZipFile(path) as archive:
        for file in files:
            has_header = archive.read(file)[:1].isalpha()
            samples = pd.read_csv(archive.open(file), header=0 if has_header else None).to_numpy()
            windows = [
                samples[at : at + window] for at in range(0, len(samples) - window + 1, window)
            ]
            rows.append(
                tsfel.time_series_features_extractor(
                    settings, windows, fs=rate, n_jobs=None, verbose=0
                )
            )
    return pd.concat(rows).replace([np.inf, -np.inf], np.nan).to_numpy()


def our_features(path: Path, recipe: Extraction) -> np.ndarray:
    return read_table(path, features=feature_names(recipe)).values


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    print(f"| Archive | Features | Processor time | {' | '.join(MODELS)} |\n{'|---' * 6}|")
    for name, (window, rate, label_from, held_out) in ARCHIVES.items():
        path = folder / f"{name}.zip"
        ours = latejoin.features(path, window, rate, label_from=label_from)
        files, groups = list(ours.file.unique()), ours.file.str.extract(held_out)[0]
        tsfel_features(path, files[:1], window, rate)  # so that neither is timed importing
        recipe = Extraction.of(ours.columns)
        assert recipe
        tools = {
            "latejoin": partial(our_features, path, recipe),
            "With the whole record's spectrum instead": partial(
                our_features, path, replace(recipe, welch=False, periodogram=True)
            ),
            "With both spectra": partial(our_features, path, replace(recipe, periodogram=True)),
            "TSFEL": partial(tsfel_features, path, files, window, rate),
        }
        for tool, extract in tools.items():
            seconds = []
            for _ in range(3):  # the quickest turn is the one that other work disturbed least
                start = time.process_time()
                values = extract()
                seconds.append(time.process_time() - start)
            cells = [name, f"{tool}, {values.shape[1]}", f"{min(seconds):.2f} s"]
            for model in MODELS.values():
                steps = make_pipeline(SimpleImputer(), StandardScaler(), model)
                scores = cross_val_score(
                    steps, values, ours.label, groups=groups, cv=LeaveOneGroupOut()
                )
                cells.append(f"{scores.mean():.3f}")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
