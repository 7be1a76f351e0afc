"""The reply to the last round of `summaries`."""

from dataclasses import dataclass

from latejoin_core.packing import Array
from latejoin_core.session.messages import ScoresReply


@dataclass(frozen=True)
class CalibrationReply(ScoresReply):
    losses: Array  # of each way to weigh the decision, summed over the site's records
    left_out: Array  # (2,) the sum and the number of the site's `left_out_log_distances`
