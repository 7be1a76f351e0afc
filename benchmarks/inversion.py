"""How much of a class mean, or of one record, can be read back from what a site releases.

python -m benchmarks.inversion DATA_FOLDER
"""

import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

import latejoin
from benchmarks.datasets import DATASETS, SEEDS, TRACKS, Split, split
from latejoin_core.errors import LatejoinWarning
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Layer, Network, represent
from latejoin_core.models.summaries import Prototypes
from latejoin_core.secure.keys import apply_masks
from latejoin_core.session.secure import terms_of, views
from latejoin_core.session.sums import decoded
from strategies import secure

CLASS_SUMS = "moments.0.sums"
RIDGE, PASSES = 0.01, 4
CLASS_SPREAD, NO_SPREAD = 0.5, 0.001  # guesses, in scaled units, the same for every data set
COLUMNS = (
    "Prototype → class mean",
    "Prototype → its closest record",
    "Class mean → its closest record",
    "Expert alone → class mean",
    "One activation → its record",
    "Control: prototype → another class's mean",
)
SECURE_COLUMNS = (
    "Masked moments → class mean",
    "Pooled prototype → class mean",
    "Pooled mean → class mean",
    "Pooled mean → closest record",
)


def invert(layer: Layer, activation: np.ndarray, spread: float) -> np.ndarray:
    """Least squares for the x whose neighbours have this mean of φ = ReLU(xW + b).

    The neighbours are taken to lie about x with the deviation `spread` in each feature, for which
    the mean of a ReLU has a closed form. One record is the limit of no spread.
    """
    weight = layer.weight.astype(np.float64)
    deviations = spread * np.linalg.norm(weight, axis=0)

    def loss(guess: np.ndarray) -> tuple[float, np.ndarray]:
        margins = (guess @ weight + layer.bias) / deviations
        active = ndtr(margins)
        density = np.exp(-(margins**2) / 2) / np.sqrt(2 * np.pi)
        errors = deviations * (margins * active + density) - activation
        slope = weight @ (errors * active) + RIDGE * guess
        return (errors @ errors + RIDGE * guess @ guess) / 2, slope

    return minimize(loss, np.zeros(len(weight)), jac=True, method="L-BFGS-B").x


def typical_activation(expert: Network) -> np.ndarray:
    """An expert draws any input toward its own class, so repeating it finds a typical member."""
    point = np.zeros((1, expert.widths[0]), dtype=np.float32)
    for _ in range(PASSES):
        point = np.maximum(expert.outputs(point), 0)
    return point[0]


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1])


def records_by_site_and_class(data: Split, bundle: latejoin.Bundle) -> list[np.ndarray]:
    scaler = bundle.model.scaler
    return [
        scaler.transform(site.loc[site.label == name, bundle.features].to_numpy(dtype=float))
        for site in data.sites
        for name in bundle.classes
    ]


def correlations(data: Split, seed: int) -> list[tuple[float, ...]]:
    """One row of COLUMNS for each prototype. The inversion uses only what the bundle holds."""
    bundle = latejoin.federate(data.sites, engine="inprocess", seed=seed)
    model = bundle.model
    encoder = model.parts[Network].encoder
    groups = records_by_site_and_class(data, bundle)
    from_experts = list(map(typical_activation, model.parts[Experts].autoencoders))
    prototypes = model.parts[Prototypes].means
    rows: list[tuple[float, ...]] = []
    for place, (prototype, records) in enumerate(zip(prototypes, groups, strict=True)):
        guess, mean = invert(encoder.layers[0], prototype, CLASS_SPREAD), records.mean(axis=0)
        stand_in = from_experts[place % len(bundle.classes)]
        from_expert = invert(encoder.layers[0], stand_in, CLASS_SPREAD)
        single = invert(encoder.layers[0], represent(encoder, records[:1])[0], NO_SPREAD)
        rows.append(
            (
                correlation(guess, mean),
                max(correlation(guess, record) for record in records),
                max(correlation(mean, record) for record in records),
                correlation(from_expert, mean),
                correlation(single, records[0]),
                correlation(guess, groups[place - 1].mean(axis=0)),
            )
        )
    return rows


def secure_correlations(data: Split, seed: int) -> list[tuple[float, ...]]:
    """One row of SECURE_COLUMNS for each site and class, from all that the coordinator gets."""
    with mock.patch.object(secure, "_unmasked", wraps=secure._unmasked) as unmasking:
        bundle = latejoin.federate(data.sites, engine="inprocess", seed=seed, secure=True)
    calls = (call.args for call in unmasking.call_args_list)
    layout, replies, _, _, seeds = next(each for each in calls if CLASS_SUMS in each[0])
    received: list[np.ndarray] = []
    for name, reply in replies.items():
        sums = views(terms_of(layout, "moments"), reply.masked["moments"].copy())
        apply_masks(list(sums.values()), [(seeds[name], False)], "moments")  # the site's own mask
        received.extend(decoded(layout, sums)[CLASS_SUMS])
    parts, rows = bundle.model.parts, list[tuple[float, ...]]()
    layer, pooled = parts[Network].encoder.layers[0], parts[Gaussians].spaces[0].moments.means
    guesses = [invert(layer, prototype, CLASS_SPREAD) for prototype in parts[Prototypes].means]
    for place, records in enumerate(records_by_site_and_class(data, bundle)):
        mean, label = records.mean(axis=0), place % len(pooled)
        found = (
            correlation(each, mean) for each in (received[place], guesses[label], pooled[label])
        )
        rows.append((*found, max(correlation(pooled[label], record) for record in records)))
    return rows


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", LatejoinWarning)
    tables = (COLUMNS, correlations, SEEDS[:3]), (SECURE_COLUMNS, secure_correlations, SEEDS[:1])
    for columns, measure, seeds in tables:
        print(f"\n| Data | Features | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
        for name, load in DATASETS.items():
            data = load(folder)
            rows = [
                row for seed in seeds for row in measure(split(data, TRACKS["few"], seed), seed)
            ]
            cells = " | ".join(f"{mean:.2f}".replace("-", "−") for mean in np.mean(rows, axis=0))
            print(f"| {name} | {data.table.shape[1] - 1} | {cells} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
