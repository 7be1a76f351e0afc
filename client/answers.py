"""Which function answers which step. `strategies/steps.py` has the server's side of this table."""

from collections.abc import Callable
from typing import Any

from client import base, calibration, close, experts, scaling, schema, summaries, thresholds, trials
from client.site import EstablishedSite
from latejoin_core.session.messages import Reply

# The type of a function's `request` says what the message is read as.
Answers = dict[str, Callable[[EstablishedSite, Any], Reply]]
ANSWERS: Answers = {
    "schema": schema.answer,
    "scaling": scaling.answer,
    "base": base.answer,
    "experts": experts.answer,
    "medians": thresholds.medians,
    "quantiles": thresholds.quantiles,
    "scores": thresholds.scores,
    "summaries": summaries.answer,
    "trials": trials.answer,
    "calibration": calibration.answer,
    "close": close.answer,
}
