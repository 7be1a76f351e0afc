"""A site's terms, as `site run` takes them, and as the settings give them to a simulated site."""

from collections.abc import Collection
from typing import Annotated

from pydantic import BeforeValidator, Field

from latejoin_core.errors import InputError
from latejoin_core.methods import method_of
from latejoin_core.names import listing, quoted
from latejoin_core.schema import VARIATION
from latejoin_core.session.messages import RELEASES, Release
from latejoin_core.settings import Declared, Settings, as_list, dashed

Releases = Annotated[tuple[Release, ...], BeforeValidator(as_list)]


class Terms(Declared):
    """Each is a flag of `site run`."""

    release: Releases = ()
    secure_release: Releases = ()
    secure: bool = False
    min_class_records: int = Field(3, ge=1)
    min_sites: int = Field(3, ge=2)
    min_class_sites: int = Field(1, ge=1)
    withhold_variation: bool = False


def simulated_terms(settings: Settings, site: str) -> Terms:
    """One user supplies all the tables, so the settings stand in for the site's operator."""
    withheld = _meant_for(site, settings.withhold)
    released = [*method_of(settings).usual_releases, *_meant_for(site, settings.release)]
    if settings.memory == "ewc":
        released.append("fisher")
    kinds: dict[str, list[str]] = {"release": released, "secure-release": []}
    flags: dict[str, object] = {
        "min-class-records": settings.min_class_records,
        "min-sites": settings.min_sites,
        "min-class-sites": settings.min_class_sites,
        "withhold-variation": VARIATION in withheld,
    }
    for item in _meant_for(site, settings.policy):
        flag, _, value = item.partition("=")
        if flag in kinds:
            kinds[flag].append(value)
        else:
            flags[flag] = value or "true"
    for flag, named in kinds.items():
        flags[flag] = [kind for kind in dict.fromkeys(named) if kind not in withheld]
    return Terms.parse(flags)


def _meant_for(site: str, items: Collection[str]) -> list[str]:
    """Of items that read [SITE:]WHAT."""
    parted = (item.rpartition(":") for item in items)
    return [what for owner, _, what in parted if owner in ("", site)]


def check_terms(settings: Settings, sites: Collection[str]) -> None:
    for verb, items, kinds in (
        ("withhold", settings.withhold, (*RELEASES, VARIATION)),
        ("release", settings.release, RELEASES),
    ):
        for site, _, kind in (item.rpartition(":") for item in items):
            if kind not in kinds:
                raise InputError(f"Cannot {verb} {kind!r}: the releases are {listing(kinds)}.")
            if site and site not in sites:
                raise InputError(f"Cannot {verb} at {site!r}: the sites are {listing(sites)}.")
    flags = [dashed(name) for name in Terms.model_fields]
    for item in settings.policy:
        site, _, term = item.rpartition(":")
        if term.partition("=")[0] not in flags:
            raise InputError(
                f"Cannot apply the policy {quoted(item)}: write [SITE:]FLAG or [SITE:]FLAG=VALUE, "
                f"where FLAG is one of {listing(flags, most=len(flags))}."
            )
        if site and site not in sites:
            raise InputError(f"Cannot apply a policy at {site!r}: the sites are {listing(sites)}.")
        simulated_terms(settings, site)
