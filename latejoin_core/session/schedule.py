"""The order of a federated session, and rehearsed outages within it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from latejoin_core.errors import InputError
from latejoin_core.methods import method_of
from latejoin_core.names import listing
from latejoin_core.settings import Settings

SECURE_ATTEMPTS = 3  # of one round. Each takes a new fault, and more call for a repair


@dataclass(frozen=True)
class Exchange:
    """One request to every site and their replies."""

    phase: str
    round: int  # within the phase, from 1
    step: str  # what is asked; a phase may ask different things in turn

    def __str__(self) -> str:
        return f"round {self.round} of {self.phase}"


def schedule(settings: Settings) -> list[Exchange]:
    """A session that turns out to need other exchanges says so by changing its settings."""
    phases = method_of(settings).phases(settings)
    steps = {"schema": ["schema"], "scaling": ["scaling"], **phases, "close": ["close"]}
    return [
        Exchange(phase, number, step)
        for phase, asked in steps.items()
        for number, step in enumerate(asked, start=1)
    ]


def longest_round(settings: Settings) -> float:
    """Seconds of waiting. A secure attempt asks for keys twice at most, masks and unmasks."""
    return settings.round_timeout * (4 * SECURE_ATTEMPTS if settings.secure else 1)


def rounds_by_phase(settings: Settings) -> dict[str, int]:
    return dict(Counter(exchange.phase for exchange in schedule(settings)))


def outages(settings: Settings, sites: Collection[str]) -> dict[str, set[Exchange]]:
    """The exchanges that each site misses under the `disconnect` setting.

    ROUNDS counts exchanges, so an outage can run on into the next phases.
    """
    exchanges, rounds = schedule(settings), rounds_by_phase(settings)
    # A site that leaves for good also misses whatever the session adds to its plan.
    fullest = schedule(settings.model_copy(update={"statistics_only": False}))
    missed: dict[str, set[Exchange]] = {site: set() for site in sites}
    for outage in settings.disconnect:
        site, _, rest = outage.partition(":")
        phase, *numbers = rest.split(":")
        if len(numbers) not in (1, 2) or not all(n.isdecimal() and int(n) for n in numbers):
            problem = "write SITE:PHASE:ROUND or SITE:PHASE:ROUND:ROUNDS, counting from 1"
        elif site not in sites:
            problem = f"the sites are {listing(sorted(sites))}"
        elif phase not in rounds:
            problem = f"the phases are {', '.join(rounds)}"
        elif int(numbers[0]) > rounds[phase]:
            problem = f"the last round of {phase} is {rounds[phase]}"
        else:
            span = exchanges if numbers[1:] else fullest
            start = [exchange.phase for exchange in span].index(phase) + int(numbers[0]) - 1
            missed[site].update(span[start:][: int(numbers[1]) if numbers[1:] else None])
            continue
        raise InputError(f"Cannot disconnect {outage!r}: {problem}.")
    return missed
