"""What a late site does under each method. `latejoin_core/methods/` has the other halves."""

from latejoin_core.predictor import Predictor
from onboarding.methods.adaptive import AdaptiveOnboarder
from onboarding.methods.onboarder import Onboarder
from onboarding.methods.paper import PaperOnboarder

ONBOARDERS: dict[str, Onboarder] = {"adaptive": AdaptiveOnboarder(), "paper": PaperOnboarder()}


def onboarder_of(model: Predictor) -> Onboarder:
    return ONBOARDERS[model.settings.method]
