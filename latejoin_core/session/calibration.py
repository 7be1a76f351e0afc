"""The reply to the last round of `summaries`."""

from dataclasses import dataclass

from latejoin_core.models.tuning import INVERSE_TEMPERATURES, capacities
from latejoin_core.packing import Array
from latejoin_core.schema import Schema
from latejoin_core.secure.fixed_point import REALS
from latejoin_core.session.messages import CentresRequest, ScoresReply
from latejoin_core.session.sums import Arrays, Layout, Term


@dataclass(frozen=True)
class CalibrationReply(ScoresReply):
    losses: Array  # of each way to weigh the decision, summed over the site's records
    left_out: Array  # (2,) the sum and the number of the site's `left_out_log_distances`

    @classmethod
    def layout(cls, request: CentresRequest) -> Layout:
        losses = Term((cls.candidates(request), len(INVERSE_TEMPERATURES)), REALS)
        return super().layout(request) | {"losses": losses, "left_out": Term((2,), REALS)}

    @classmethod
    def candidates(cls, request: CentresRequest) -> int:
        return len(capacities(request.centres))

    def addends(self, schema: Schema) -> Arrays:
        return super().addends(schema) | {"losses": self.losses, "left_out": self.left_out}
