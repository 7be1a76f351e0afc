"""What a model discloses, and when a summary of some records is as good as one of them."""

import numpy as np

from latejoin_core.models.model import Model


def has_distinct(values: np.ndarray, rows: np.ndarray, least: int) -> bool:
    """Whether these rows hold at least so many different records."""
    seen: set[bytes] = set()
    for row in rows:
        seen.add((values[row] + 0.0).tobytes())  # adding zero makes −0 equal to 0
        if len(seen) >= least:
            return True
    return False


def disclosed(model: Model) -> dict[str, str]:
    """What anybody who holds the bundle can read in it."""
    parts = {
        "names and counts": "feature, class and site names, and records per class",
        "scaling": "each feature's mean and deviation",
        "network": model.network and "the classifier's weights",
        "experts": model.experts and "one autoencoder per class, and its median error",
        "thresholds": "quantiles of the familiar records' novelty scores",
        "held-out scores": model.held_out
        and "sorted novelty scores of each class's records, with no link to any record",
        "prototypes": model.prototypes and f"{len(model.prototypes.means)} class means in φ",
        "fisher": model.fisher and "how much each weight matters to the known classes",
        "moments": model.gaussians
        and "each class's mean measurements, and how the features vary together within classes",
    }
    return {name: meaning for name, meaning in parts.items() if meaning}
