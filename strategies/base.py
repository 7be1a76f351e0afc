"""`base`: train the shared classifier."""

from latejoin_core.models.network import Network
from latejoin_core.randomness import stream
from latejoin_core.session.messages import BaseReply, BaseRequest
from strategies.state import SessionState
from strategies.training import TrainingStep


class BaseStep(TrainingStep[BaseReply]):
    reply_type = BaseReply

    def prepared(self, state: SessionState) -> SessionState:
        if Network in state.parts:
            return state
        widths = (len(state.features), *state.settings.widths, len(state.classes))
        random = stream(state.settings.seed, "base")
        return state.with_parts(state.recipe.untrained_network(widths, random))

    def request(self) -> BaseRequest:
        return BaseRequest(self.exchange, self.state.schema, self.state.parts[Network])

    def trained(self, networks: list[Network]) -> SessionState:
        return self.state.with_parts(*networks)
