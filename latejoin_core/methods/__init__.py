"""What the federation learns under each method. `onboarding/methods/` has the other halves."""

from latejoin_core.errors import InputError
from latejoin_core.methods.adaptive import Adaptive
from latejoin_core.methods.method import Method
from latejoin_core.methods.paper import Paper
from latejoin_core.settings import Settings

METHODS: dict[str, Method] = {"adaptive": Adaptive(), "paper": Paper()}


def method_of(settings: Settings) -> Method:
    if settings.method not in METHODS:
        known = " or ".join(map(repr, METHODS))
        raise InputError(f"The setting method should be {known}, but is {settings.method!r}.")
    return METHODS[settings.method]
