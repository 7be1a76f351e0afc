"""A site's reference: a few labelled records of known conditions, in a table of their own."""

from dataclasses import replace

from latejoin_core.errors import InputError
from latejoin_core.models.bad_cells import FEWEST_FOR_QUARTILES
from latejoin_core.models.calibration import HeldOutScores, score_quantiles
from latejoin_core.models.healthy_band import FEWEST_FOR_SPREAD
from latejoin_core.names import counted, listing
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table
from onboarding.geometry import geometry_of
from onboarding.personal.labelled import Labelled, distinct, known_records


def reference_records(model: Predictor, reference: Table) -> tuple[Labelled, list[str]]:
    """Its distinct records of known classes, and warnings."""
    records, warnings = known_records(model, reference)
    records = records.take(distinct(records.inputs)[1])
    count = len(records.labels)
    if count < FEWEST_FOR_QUARTILES:
        raise InputError(
            f"{reference.name} has {counted(count, 'distinct record')} of known classes, and it "
            f"takes {FEWEST_FOR_QUARTILES} to set a screen. About five of each class work well."
        )
    if count < FEWEST_FOR_SPREAD:
        warnings.append(
            f"There are only {count} reference records, so they show little of how this site "
            f"varies. Give at least {FEWEST_FOR_SPREAD}."
        )
    if missing := [name for at, name in enumerate(model.classes) if at not in records.labels]:
        warnings.append(
            f"{reference.name} has no record of {listing(missing)}. If those occur at this site "
            "and have shifted, they may open as new conditions."
        )
    warnings += geometry_of(model).caveats(
        "The reference records recalibrated the screen, but aligning the classes takes the "
        "`moments` release, which this bundle lacks."
    )
    return records, warnings


def meeting_the_experts(model: Predictor, records: Labelled) -> Predictor:
    """Experts have no centres to move, so the whole site is moved, and their screen set anew."""
    offset = geometry_of(model).offset(records.inputs, records.labels)
    scaler = replace(model.scaler, means=model.scaler.restore(offset))
    moved = replace(model, scaler=scaler)
    scores = moved.novelty(scaler.transform(model.scaler.restore(records.inputs)))
    if HeldOutScores in model.parts:
        return moved.calibrated(HeldOutScores.of(scores, records.labels))
    return moved.with_parts(score_quantiles(scores, model.settings.quantile))
