"""Absences that are drawn from the seed, and how to replay them."""

from collections.abc import Collection, Sequence
from itertools import groupby

from latejoin_core.errors import InputError
from latejoin_core.names import command_line, listing
from latejoin_core.randomness import stream
from latejoin_core.session.schedule import Exchange
from latejoin_core.settings import Settings
from latejoin_core.storage.history import Absence, Round


def check_quorum(settings: Settings, sites: int) -> None:
    if (settings.quorum or 0) > sites:
        raise InputError(
            f"A quorum of {settings.quorum} needs more than these {sites} sites. "
            "Lower it, or add sites."
        )


def slow_sites(settings: Settings, sites: Collection[str] | None = None) -> dict[str, float]:
    """Each slow site's chance to miss a deadline. `sites` are the names allowed, if known."""
    chances = {}
    for item in settings.slow:
        site, _, text = item.rpartition(":")
        try:
            chances[site] = float(text)
        except ValueError:
            chances[site] = -1
        if not (site and 0 <= chances[site] <= 1):
            raise InputError(f"Cannot slow {item!r}: write SITE:CHANCE, such as north:0.5.")
        if sites is not None and site not in sites:
            raise InputError(f"Cannot slow {item!r}: the sites are {listing(sorted(sites))}.")
    return chances


def drawn_absences(
    settings: Settings, exchange: Exchange, sites: Collection[str], repeat: int = 0
) -> dict[str, Absence]:
    """In a random order. `repeat` is how often the round has been asked before."""
    if not (settings.dropout or settings.slow):
        return {}
    slow, absent = slow_sites(settings), list[tuple[float, str, Absence]]()
    when = (exchange.phase, exchange.round, repeat) if repeat else (exchange.phase, exchange.round)
    for site in sites:
        lost, late, turn = stream(settings.seed, "attendance", site, *when).random(3)
        if lost < settings.dropout:
            absent.append((turn, site, "dropped"))
        elif late < slow.get(site, 0):
            absent.append((turn, site, "late"))
    return {site: why for _, site, why in sorted(absent)}


def went_back(rounds: Sequence[Round]) -> bool:
    """Whether the session returned to an earlier round."""
    places = [place for place, _ in groupby((each.phase, each.round) for each in rounds)]
    return len(set(places)) < len(places)


def outages_of(rounds: Sequence[Round]) -> list[str]:
    """Every absence, as the `disconnect` setting takes them. None runs on into another phase."""
    found = []
    for site in sorted({site for each in rounds for site in each.away}):
        stretches = groupby(rounds, lambda each: (site in each.away, each.phase))  # noqa: B023
        for (away, _), stretch in stretches:
            first, *rest = stretch
            found += [f"{site}:{first.phase}:{first.round}:{1 + len(rest)}"] * away
    return found


def replay_flags(rounds: Sequence[Round]) -> str:
    """What gives the same model without `dropout`, `slow` and `fraction`.

    It is empty if none of them drew, or if the session went back, which no flag can follow.
    """
    causes = {why for each in rounds for why in each.away.values()}
    if causes <= {"missing"} or went_back(rounds):
        return ""
    words = [word for outage in outages_of(rounds) for word in ("--disconnect", outage)]
    if "not sampled" in causes:
        words += ["--set", f"quorum={min(each.sites for each in rounds)}"]
    return command_line(words)
