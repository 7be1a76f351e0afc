"""The order of a federated session, and rehearsed outages within it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from latejoin_core.errors import InputError
from latejoin_core.methods import method_of
from latejoin_core.names import listing
from latejoin_core.settings import Settings

SECURE_ATTEMPTS = 3  # of one round. Each takes a new fault, and more call for a repair
MOST_REPEATS = 5  # of one round, for a site that has missed it
Place = tuple[str, int]  # a round's phase and number
_LENGTH = {"expert_rounds", "expert_epochs"}


@dataclass(frozen=True)
class Exchange:
    """One request to every site and their replies."""

    phase: str
    round: int  # within the phase, from 1
    step: str  # what is asked; a phase may ask different things in turn

    def __str__(self) -> str:
        return f"round {self.round} of {self.phase}"


def planned(settings: Settings) -> Settings:
    """With the method's fewer, fuller rounds of the experts, if their rounds and epochs are unset.

    None are merged if `disconnect` names one that would be gone.
    """
    if settings.model_fields_set & _LENGTH:
        return settings
    declared, merged = _plans(settings)
    named = {each for outage in settings.disconnect for each in _named(outage, declared)}
    return merged if named <= set(_exchanges(merged)) else declared


def resumed(settings: Settings, earlier: Settings) -> Settings:
    """`planned`, but unset rounds follow the earlier run's, whether it merged them or not."""
    if not settings.model_fields_set & _LENGTH:
        then = earlier.expert_rounds, earlier.expert_epochs
        for plan in _plans(settings):
            if (plan.expert_rounds, plan.expert_epochs) == then:
                return plan
    return planned(settings)


def _plans(settings: Settings) -> list[Settings]:
    """With the declared rounds, and with the merged ones."""
    rounds, epochs = settings.expert_rounds, settings.expert_epochs
    return [
        settings.model_copy(update={"expert_rounds": rounds // n, "expert_epochs": epochs * n})
        for n in (1, method_of(settings).merged_expert_rounds)
    ]


def schedule(settings: Settings) -> list[Exchange]:
    """A session that turns out to need other exchanges says so by changing its settings."""
    return _exchanges(planned(settings))


def _exchanges(settings: Settings) -> list[Exchange]:
    phases = method_of(settings).phases(settings)
    steps = {"schema": ["schema"], "scaling": ["scaling"], **phases, "close": ["close"]}
    return [
        Exchange(phase, number, step)
        for phase, asked in steps.items()
        for number, step in enumerate(asked, start=1)
    ]


def longest_round(settings: Settings) -> float:
    """Seconds of waiting. A secure attempt asks for keys twice at most, masks and unmasks."""
    asking = settings.round_timeout * (4 * SECURE_ATTEMPTS if settings.secure else 1)
    return asking + settings.return_timeout


def rounds_by_phase(settings: Settings) -> dict[str, int]:
    return dict(Counter(exchange.phase for exchange in schedule(settings)))


@dataclass(frozen=True)
class Outage:
    """One item of the setting `disconnect`."""

    site: str
    starts: frozenset[Place]  # it begins when one of these is first asked
    rounds: int | None  # that it lasts, repeats included; None for good

    def covers(self, asked: Sequence[Place]) -> bool:
        """Whether the site misses the last of these, which are all that the session has asked."""
        first = next((at for at, place in enumerate(asked) if place in self.starts), None)
        return first is not None and (self.rounds is None or len(asked) - first <= self.rounds)


def outages(settings: Settings, sites: Collection[str] | None) -> list[Outage]:
    """`sites` are the names allowed, if they are known."""
    fullest = _exchanges(settings.model_copy(update={"statistics_only": False}))
    found = []
    for item in settings.disconnect:
        first = _named(item, settings)[0]
        site, _, _, *length = item.split(":")
        if sites is not None and site not in sites:
            raise _unusable(item, f"the sites are {listing(sorted(sites))}")
        # A site that leaves for good is gone even if a changed plan skips the round that it names.
        starts = [first] if length else fullest[fullest.index(first) :]
        places = frozenset((each.phase, each.round) for each in starts)
        found.append(Outage(site, places, int(length[0]) if length else None))
    return found


def _named(outage: str, settings: Settings) -> list[Exchange]:
    """Its first exchange, or with ROUNDS so many, which can run on into the next phases."""
    phase, *numbers = outage.partition(":")[2].split(":")
    if len(numbers) not in (1, 2) or not all(n.isdecimal() and int(n) for n in numbers):
        form = "write SITE:PHASE:ROUND or SITE:PHASE:ROUND:ROUNDS, counting from 1"
        raise _unusable(outage, form)
    first, count, *_ = *map(int, numbers), 1
    exchanges = _exchanges(settings)
    phases = [exchange.phase for exchange in exchanges]
    if phase not in phases:
        raise _unusable(outage, f"the phases are {', '.join(dict.fromkeys(phases))}")
    if first > phases.count(phase):
        raise _unusable(outage, f"the last round of {phase} is {phases.count(phase)}")
    return exchanges[phases.index(phase) + first - 1 :][:count]


def _unusable(outage: str, problem: str) -> InputError:
    return InputError(f"Cannot disconnect {outage!r}: {problem}.")
