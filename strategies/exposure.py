"""What a secure session cannot do, and what its sums do not hide."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from latejoin_core.errors import InputError
from latejoin_core.names import listing
from latejoin_core.session.enough_records import releases_of
from latejoin_core.session.messages import Introduction
from latejoin_core.session.schedule import schedule
from latejoin_core.session.secure import UNSUMMED
from latejoin_core.session.senders import CLASS_MEANS, Senders, exposed, moment_senders, subject
from latejoin_core.session.sums import ALWAYS
from latejoin_core.settings import Settings
from strategies.catalogue import Strategies
from strategies.steps import STEPS
from strategies.summing import SummingStep


def check_securable(settings: Settings, strategies: Strategies) -> None:
    if not strategies.take_the_mean:
        raise InputError(
            f"The strategy {settings.strategy} may read each site's update, and a secure session "
            "shows only their sum. Name fedavg, fedprox, fedavgm, fedadam or fedyogi."
        )
    steps = dict.fromkeys(each.step for each in schedule(settings) if each.step not in UNSUMMED)
    if others := [name for name in steps if not issubclass(STEPS[name], SummingStep)]:
        raise InputError(
            f"`{settings.method}` cannot run in a secure session: {listing(others)} needs more "
            "than the sum of the sites' replies."
        )


def dead_end(
    step: SummingStep[Any], sites: Sequence[Introduction], chosen: Mapping[str, Senders]
) -> str:
    """Why no model could follow from these sums; empty if one can."""
    name, vital = step.exchange.step, chosen.get("moments")
    if name == "medians":
        vital = chosen[ALWAYS]
    elif not step.state.plans_on_moments or name not in ("scaling", "summaries"):
        return ""
    elif name == "scaling":
        vital = moment_senders([s for s in sites if s.name in chosen[ALWAYS].names], step.state)
    if not vital:
        return (
            "The session needs the moments, and with these sites they could show one site's own. "
            "If a site is gone for good, start afresh without it."
        )
    left = sum(map(bool, vital.holders.values()))
    return "" if left >= min(2, len(vital.holders)) else "Fewer than two classes are left."


def note_exposures(step: SummingStep[Any], summed: Mapping[str, Senders]) -> None:
    for warning in _exposures(step, summed):
        step.roster.warn(warning)
    sites = [step.roster.log.sites[name] for name in summed[ALWAYS].names]
    for release in dict.fromkeys(term.release for term in step.layout.values()):
        if release not in summed and any(release in releases_of(s, step.state) for s in sites):
            step.roster.forgo(
                f"the release {release!r} in {step.exchange}",
                f"The release {release!r} is not summed in {step.exchange}: too few sites send it, "
                "or its difference from another sum could show one site's own figures.",
            )


def _exposures(step: SummingStep[Any], summed: Mapping[str, Senders]) -> Iterator[str]:
    """Warnings of one round. Those that hold for every round read the same in each."""
    log = step.roster.log
    for release in dict.fromkeys(term.release for term in step.layout.values()):
        if senders := summed.get(release):
            own = [log.sites[name] for name in senders.names]
            thin = {name for site in own for name in senders.thin_classes(site, site.min_sites)}
            for name in sorted(thin):
                yield (
                    f"Too few sites hold {name!r} for a sum to hide their parts in it. "
                    "min-class-sites holds such a class back."
                )
            if sparse := {name for s in own for name in senders.thin_columns(s, s.min_sites)}:
                yield (
                    f"Too few sites fill {listing(sorted(sparse))} for a sum to hide their parts. "
                    "min-class-sites holds such a column back."
                )
            if subject(step.exchange, release) == CLASS_MEANS:
                yield from _seen_by_subtraction(senders, step)


def _seen_by_subtraction(senders: Senders, step: SummingStep[Any]) -> Iterator[str]:
    log = step.roster.log
    if names := [site.name for site in exposed(senders.names, log.summed, log.sites)]:
        yield (
            f"Only one of scaling and the class means is summed over {listing(names)}, so the two "
            "sums show the mean and spread of each feature there."
        )
