"""Which strategy runs which phase."""

from latejoin_core.session.schedule import Exchange
from strategies.base import BaseStrategy
from strategies.close import CloseStrategy
from strategies.experts import ExpertsStrategy
from strategies.phase import PhaseStrategy
from strategies.roster import Roster
from strategies.scaling import ScalingStrategy
from strategies.schema import SchemaStrategy
from strategies.summaries import SummariesStrategy
from strategies.thresholds import ThresholdsStrategy

STRATEGIES: dict[str, type[PhaseStrategy]] = {
    "schema": SchemaStrategy,
    "scaling": ScalingStrategy,
    "base": BaseStrategy,
    "experts": ExpertsStrategy,
    "thresholds": ThresholdsStrategy,
    "summaries": SummariesStrategy,
    "close": CloseStrategy,
}


def strategy_for(phase: str, exchanges: list[Exchange], roster: Roster) -> PhaseStrategy:
    return STRATEGIES[phase](
        roster, [exchange for exchange in exchanges if exchange.phase == phase]
    )
