"""What the federation learns under each method. `onboarding/methods/` has the other halves."""

from latejoin_core.methods.adaptive import Adaptive
from latejoin_core.methods.method import Method
from latejoin_core.methods.paper import Paper
from latejoin_core.settings import Settings

METHODS: dict[str, Method] = {"adaptive": Adaptive(), "paper": Paper()}


def method_of(settings: Settings) -> Method:
    return METHODS[settings.method]
