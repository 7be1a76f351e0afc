"""What the sites agree on before anything is learned."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from pydantic import PlainValidator, ValidationInfo

from latejoin_core.limits import MAX_CLASSES, MAX_FEATURES
from latejoin_core.methods import Method, method_of
from latejoin_core.models.calibration import ScoreQuantiles
from latejoin_core.models.healthy import HealthyScores
from latejoin_core.models.parts import Members, Part, Parts, firsts
from latejoin_core.models.scaling import Scaler
from latejoin_core.models.site import Site
from latejoin_core.models.spread import Spread
from latejoin_core.packing import Array, check, check_shape, put_together
from latejoin_core.preparation import Preparation
from latejoin_core.settings import Settings
from latejoin_core.training.recipe import Recipe

VARIATION = "variation"  # between sites: a part of the moments that a site may withhold by itself


@dataclass(frozen=True)
class Schema:
    """How a table becomes inputs and labels, and the settings of the session."""

    settings: Settings
    features: tuple[str, ...]
    classes: tuple[str, ...]
    counts: Array  # (classes,) the records behind each class
    scaler: Scaler
    preparation: Preparation = field(default=Preparation(), kw_only=True)

    def __post_init__(self) -> None:
        features, classes = len(self.features), len(self.classes)
        check(features <= MAX_FEATURES and classes <= MAX_CLASSES, "the model is too large")
        check(len(set(self.features)) == features, "two features share a name")
        check(len(set(self.classes)) == classes, "two classes share a name")
        check_shape("counts", self.counts, classes)
        check_shape("the scaler", self.scaler.means, features)

    @property
    def method(self) -> Method:
        return method_of(self.settings)

    @property
    def recipe(self) -> Recipe:
        return self.method.recipe(self.settings)

    @property
    def healthy(self) -> str | None:
        """The class of records with no fault, if one was named and the model has it."""
        return self.settings.healthy if self.settings.healthy in self.classes else None

    @property
    def healthy_place(self) -> int | None:
        return None if self.healthy is None else self.classes.index(self.healthy)

    def with_healthy(self, name: str | None) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"healthy": name}))

    @property
    def coarse(self) -> bool:
        """Whether the moments leave out the directions in which sites differ."""
        return VARIATION in self.settings.withhold

    @property
    def plans_on_moments(self) -> bool:
        """Whether the model is to be built from the moments."""
        return self.method.uses_moments and "moments" not in self.settings.withhold

    def with_settings(self, **settings: object) -> Self:
        if all(value is None for value in settings.values()):
            return self  # with all that it has worked out
        return replace(self, settings=self.settings.updated(settings))


def _read_parts(facts: object, info: ValidationInfo) -> Parts:
    """Only the kinds of part that the method names can be read."""
    named = facts.get("named") if isinstance(facts, dict) else None
    if not isinstance(named, dict) or "settings" not in info.data:
        raise ValueError("the parts cannot be read")
    common: tuple[type[Part], ...] = (ScoreQuantiles, HealthyScores, Spread, Site)
    kinds = method_of(info.data["settings"]).kinds | {each.kind: each for each in common}
    check(named.keys() <= kinds.keys(), "it has a part that its method does not know")
    arrays = info.context or {}
    return Parts().adding(*(put_together(kinds[kind], named[kind], arrays) for kind in named))


@dataclass(frozen=True)
class Fitted(Schema):
    """A schema with learned parts that are known to fit it."""

    parts: Annotated[Parts, PlainValidator(_read_parts)]

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in self.parts:
            part.check_fit(len(self.features), len(self.classes), self.parts)

    def with_parts(self, *parts: Part | None) -> Self:
        return replace(self, parts=self.parts.adding(*parts))

    def regrouped(self, members: Members) -> Self:
        """A class for each list of places, named as its first. The rest are dropped."""
        if [list(own) for own in members] == [[place] for place in range(len(self.classes))]:
            return self
        return replace(
            self,
            classes=tuple(self.classes[place] for place in firsts(members)),
            counts=np.array([self.counts[list(own)].sum() for own in members]),
            parts=self.parts.regrouped(members),
        )

    def keeping(self, kept: np.ndarray) -> Self:
        """With only the classes at these places."""
        return self.regrouped([[place] for place in kept.tolist()])
