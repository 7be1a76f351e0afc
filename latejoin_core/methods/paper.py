"""`paper`: a network decides and experts screen (Eslaminia, Nahrstedt and Shao, 2610.05598)."""

from latejoin_core.methods.method import Method
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.settings import Settings


class Paper(Method):
    classifiers = (Network, Gaussians)  # the centres decide only once personalized
    screens = (Experts,)
    others = (Prototypes, Fisher)
    usual_releases = ("prototypes", "fisher", "moments")

    def phases(self, settings: Settings) -> dict[str, list[str]]:
        return {
            "base": ["base"] * settings.base_rounds,
            "experts": ["experts"] * settings.expert_rounds,
            "thresholds": ["medians", "quantiles"],
            "summaries": ["summaries"],
        }
