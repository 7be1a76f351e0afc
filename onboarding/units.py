"""Does a column or two, recorded in other units, explain why a pool looks unfamiliar?"""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.bad_cells import FEWEST_FOR_QUARTILES
from latejoin_core.models.gaussian import T_DEGREES_OF_FREEDOM
from latejoin_core.models.missing import Imputer
from latejoin_core.names import quoted
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.sampling import EVEN_DRAWS
from onboarding.geometry import geometry_of

MOST_COLUMNS = 2  # beyond that, it is the site that differs and not its units
NEAREST_SHARE = 0.25  # of a pool, the part that is judged: the rest may be new conditions
EXPLAINS = 4.0  # times nearer that those records must come without the column
MOSTLY = 0.9  # of the records, which must all be unfamiliar
TOLERANCE = 0.06  # of a ratio, within which it is taken for a conversion's
PREFIX_TOLERANCE = 0.25  # for a power of ten, which is the likeliest and has no near rival


@dataclass(frozen=True)
class Conversion:
    """pool = factor · federation + offset"""

    factor: float
    meaning: str = ""
    offset: float = 0.0

    def error(self, seen: np.ndarray, expected: np.ndarray) -> float:
        """What it leaves unexplained, in tolerances."""
        left = np.median(np.abs((seen - self.offset) / self.factor - expected))
        size = min(np.median(np.abs(expected)), np.median(np.abs(seen - expected)))
        allowed = size * (TOLERANCE if self.meaning else PREFIX_TOLERANCE)
        return float(left / allowed) if allowed else np.inf


_ONE_WAY = (
    *(Conversion(10.0**power) for power in (1, 2, 3, 6, 9)),
    Conversion(60, "per minute for per second"),
    Conversion(3600, "per hour for per second"),
    Conversion(25.4, "millimetres for inches"),
    Conversion(14.504, "psi for bar"),
    Conversion(6.895, "kPa for psi"),
    Conversion(57.296, "degrees for radians"),
    Conversion(4.448, "newtons for pounds-force"),
    Conversion(2.2046, "pounds for kilograms"),
    Conversion(1.8, "°F for °C", 32),
    Conversion(1, "kelvin for °C", 273.15),
)
CONVERSIONS = (
    *_ONE_WAY,
    *(
        Conversion(1 / c.factor, " for ".join(c.meaning.split(" for ")[::-1]), -c.offset / c.factor)
        for c in _ONE_WAY
    ),
    Conversion(-1, "the opposite sign"),
)


def unit_warnings(model: Predictor, values: np.ndarray) -> list[str]:
    """`values` are a pool's usable records, in their own units."""
    rows = stream(model.settings.seed, "units").permutation(len(values))[:EVEN_DRAWS]
    values = values[rows]
    inputs = model.inputs(values)
    if (
        len(values) < FEWEST_FOR_QUARTILES
        or np.mean(model.novelty(inputs) > model.threshold) < MOSTLY
    ):
        return []
    imputer = Imputer(model.metric or geometry_of(model).metric)
    columns = _culprits(imputer, inputs)
    if not columns:
        return []
    found = imputer.completions(inputs, _emptied(inputs, columns))
    distances = found.distances.min(axis=1)
    nearest = distances <= np.quantile(distances, NEAREST_SHARE)
    expected = model.scaler.restore(found.likeliest)[nearest]
    return [
        _warning(model.features[column], values[nearest, column], expected[:, column])
        for column in columns
        if not np.isnan(values[nearest, column]).all()
    ]


def _emptied(inputs: np.ndarray, columns: list[int]) -> np.ndarray:
    return np.broadcast_to(np.isin(np.arange(inputs.shape[1]), columns), inputs.shape)


def _culprits(imputer: Imputer, inputs: np.ndarray) -> list[int]:
    """Columns are marginalized greedily, and kept up to the last one that explains much."""

    def misfit(distances: np.ndarray) -> np.ndarray:
        return T_DEGREES_OF_FREEDOM + np.quantile(distances, NEAREST_SHARE, axis=0)

    precision, means = imputer.precision, imputer.space.moments.means
    columns: list[int] = []
    misfits = [misfit(imputer.space.distances(inputs).min(axis=1))]
    for _ in range(min(MOST_COLUMNS, inputs.shape[1] - 1)):
        found, left = imputer.completions(inputs, _emptied(inputs, columns)), np.inf
        for label, mean in enumerate(means):  # what is left of the distance without each column
            gains = ((found.filled_by(label) - mean) @ precision) ** 2 / precision.diagonal()
            own = found.distances[:, [label]] - gains * imputer.space.predictive_factor[label]
            left = np.minimum(left, own)
        columns.append(int(misfit(np.asarray(left)).argmin()))
        distances = imputer.completions(inputs, _emptied(inputs, columns)).distances
        misfits.append(misfit(distances.min(axis=1)))
    if misfits[0] < EXPLAINS * misfits[-1]:
        return []
    return columns[: next(n for n, each in enumerate(misfits) if each < EXPLAINS * misfits[-1])]


def _warning(feature: str, seen: np.ndarray, expected: np.ndarray) -> str:
    seen, expected = seen[~np.isnan(seen)], expected[~np.isnan(seen)]
    errors = [conversion.error(seen, expected) for conversion in CONVERSIONS]
    best, size = CONVERSIONS[int(np.argmin(errors))], np.median(np.abs(expected))
    opening = f"Almost every record is unfamiliar, mostly because of {quoted(feature)}, which reads"
    if min(errors) <= 1:
        times = f"{best.factor:,.10g}" if abs(best.factor) >= 1 else f"1/{1 / best.factor:,.10g}"
        meaning = f" ({best.meaning})" if best.meaning else ""
        how = f"like {best.meaning}" if best.offset else f"{times} times the federation's{meaning}"
        return f"{opening} {how}. That looks like other units: convert it, and onboard again."
    ratio = np.median(np.abs(seen)) / size if size else 0.0
    times = f" (about {ratio:,.{0 if ratio >= 100 else 3}f} times)" if ratio >= 1e-3 else ""
    return (
        f"{opening} about {np.median(seen):.4g} where {np.median(expected):.4g} is expected"
        f"{times}. If its units differ or its sensor has drifted, correct it, or leave it out "
        "with --without."
    )
