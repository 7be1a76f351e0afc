"""What a late site does under each method. `latejoin_core/methods/` has the other halves."""

from latejoin_core.predictor import Predictor
from onboarding.methods.adaptive import CentresOnboarder, ExpertsOnboarder
from onboarding.methods.onboarder import Onboarder
from onboarding.methods.paper import PaperOnboarder

ONBOARDERS: dict[tuple[str, str], Onboarder] = {  # by method, and by the kind of part that screens
    ("adaptive", "centres"): CentresOnboarder(),
    ("adaptive", "experts"): ExpertsOnboarder(),
    ("paper", "experts"): PaperOnboarder(),
}


def onboarder_of(model: Predictor) -> Onboarder:
    return ONBOARDERS[model.settings.method, model.screen_kind]
