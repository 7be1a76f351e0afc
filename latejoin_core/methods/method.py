"""What a method tells the federation."""

from abc import ABC, abstractmethod

from latejoin_core.models.parts import ClassifierPart, Part, ScreenPart
from latejoin_core.settings import Settings
from latejoin_core.training.recipe import Recipe


class Method(ABC):
    classifiers: tuple[type[ClassifierPart], ...]  # best first: the first that was learned decides
    screens: tuple[type[ScreenPart], ...]  # likewise
    others: tuple[type[Part], ...] = ()  # the further kinds of part that its bundles may hold
    squash = False  # whether standardized inputs pass through arcsinh
    uses_moments = False  # whether it is the worse for a withheld `moments` release
    usual_releases: tuple[str, ...] = ("prototypes", "moments")  # of a simulated site
    merged_expert_rounds = 1  # so many of the declared ones become one, with all their epochs

    @abstractmethod
    def phases(self, settings: Settings) -> dict[str, list[str]]:
        """The step of each round, for the phases between `scaling` and `close`."""

    def recipe(self, settings: Settings) -> Recipe:
        return Recipe(settings)

    @property
    def kinds(self) -> dict[str, type[Part]]:
        return {each.kind: each for each in (*self.classifiers, *self.screens, *self.others)}
