"""`adaptive`: class centres under a shared covariance, calibrated on held-out records."""

from latejoin_core.methods.method import Method
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.settings import Settings
from latejoin_core.training.recipe import Recipe

# In an epoch, so that a round's time does not grow with the table. Batches grow first.
MOST_STEPS = 64
MOST_EXPERT_STEPS = 24  # they have three times the network's epochs, and one class each
# A network that no moments will back has to decide alone, and so trains for longer.
LONE_EPOCH_FACTOR = 4
# From smaller weights, more of φ is what training put there. Much smaller, and it would be blind
# to a new condition in the sensors that tell no known classes apart.
ENCODER_GAIN = 0.5
# The larger batches of noisy records bear longer steps.
BASE_RATE_FACTOR = 2
# At the paper's learning rate, a small class's expert ends far from its records.
EXPERT_RATE_FACTOR = 5
# Of each class, kept from the experts, which have no closed form for leaving a record out.
HELD_OUT_SHARE = 0.3
# An exchange costs more than its training, and an expert's sites all learn the same class. The
# network keeps its rounds: with longer ones, sites that hold different classes drift apart.
MERGED_EXPERT_ROUNDS = 6


class Adaptive(Method):
    classifiers = (Gaussians, Network)
    screens = (Gaussians, Experts)
    others = (HeldOutScores, SiteVariation, Prototypes, Fisher, RandomUnits)
    squash = True
    uses_moments = True
    merged_expert_rounds = MERGED_EXPERT_ROUNDS

    def phases(self, settings: Settings) -> dict[str, list[str]]:
        moments = "moments" not in settings.withhold
        summaries = {"summaries": ["summaries", *["trials", "calibration"] * moments]}
        if moments and settings.statistics_only:
            return summaries
        return {
            "base": ["base"] * settings.base_rounds,
            "experts": ["experts"] * settings.expert_rounds,
            "thresholds": ["medians", "scores"],
            **summaries,
        }

    def recipe(self, settings: Settings) -> Recipe:
        return Recipe(
            settings,
            most_steps=MOST_STEPS if settings.batch_size is None else None,
            epoch_factor=LONE_EPOCH_FACTOR if "moments" in settings.withhold else 1,
            augmented=True,
            encoder_gain=ENCODER_GAIN,
            base_rate_factor=BASE_RATE_FACTOR,
            blended_experts=True,
            most_expert_steps=MOST_EXPERT_STEPS if settings.batch_size is None else None,
            expert_rate_factor=EXPERT_RATE_FACTOR,
            held_out_share=HELD_OUT_SHARE,
            exact_sums=True,
        )
