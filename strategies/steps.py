"""Which strategy runs which step. `client/answers.py` has the sites' side of this table."""

from typing import Any

from strategies import (
    base,
    calibration,
    close,
    experts,
    scaling,
    schema,
    summaries,
    thresholds,
    trials,
)
from strategies.step import Step

STEPS: dict[str, type[Step[Any]]] = {
    "schema": schema.SchemaStep,
    "scaling": scaling.ScalingStep,
    "base": base.BaseStep,
    "experts": experts.ExpertsStep,
    "medians": thresholds.MediansStep,
    "quantiles": thresholds.QuantilesStep,
    "scores": thresholds.ScoresStep,
    "summaries": summaries.SummariesStep,
    "trials": trials.TrialsStep,
    "calibration": calibration.CalibrationStep,
    "close": close.CloseStep,
}
