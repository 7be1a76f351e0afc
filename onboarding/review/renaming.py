"""An engineer's verdict on the groups: name them, merge them, fold them in or drop them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from latejoin_core.errors import InputError, warn
from latejoin_core.files import PathLike
from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.parts import Members
from latejoin_core.names import label_key, listing, quoted, tidy_label
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.storage.history import History


def rename(
    bundle: Bundle | PathLike, names: Mapping[str, str] | None = None, *, drop: Iterable[str] = ()
) -> Bundle:
    """A new bundle with classes renamed, merged or dropped. It needs no records.

    Args:
        bundle: Any bundle. It is left as it is.
        names: New names by present name, all applied at once. Classes that end with the same name
            are merged, so a group that gets a known class's name is folded into it. A provisional
            group that gets a name becomes a class.
        drop: Added classes or provisional groups to remove.

    The federation's own classes can change their names, but always keep their places.
    """
    if not isinstance(names, Mapping | None):
        raise InputError("The names are a mapping, such as {'new-1': 'crack'}.")
    dropped = [drop] if isinstance(drop, str) else drop
    child, warnings = renamed(as_bundle(bundle), [*(names or {}).items()], [*dropped])
    warn(warnings)
    return child


def renamed(
    given: Bundle, pairs: list[tuple[str, str]], dropped: list[str]
) -> tuple[Bundle, list[str]]:
    """The new bundle, and any warnings."""
    said = _verdicts(given, pairs, dropped)
    bundle, settled = _with_groups_settled(given, said)
    verdicts = {name: new for name, new in said.items() if name in bundle.classes}
    members: dict[str, list[int]] = {}
    for place, name in enumerate(bundle.classes):
        if new := verdicts.get(name, name):
            members.setdefault(new, []).append(place)
    _check_federation_stays(bundle, verdicts, members)
    model = replace(bundle.model.regrouped(list(members.values())), classes=tuple(members))
    if bundle.healthy in verdicts:
        model = model.with_healthy(verdicts[bundle.healthy])
    summary = " ".join([*settled, _summary(bundle, verdicts, members)]).strip()
    history = given.changed(model, "rename", summary, renamed=dict(said)).history
    history = replace(history, added=bundle.history.added)
    history = _history(history, bundle.classes, verdicts, members)
    places = {bundle.classes.index(name): new for name, new in verdicts.items()}
    sources = bundle.sources.renamed(list(members.values()), places)
    return Bundle(model, history, sources), _doubts(bundle, members)


def _with_groups_settled(bundle: Bundle, said: dict[str, str | None]) -> tuple[Bundle, list[str]]:
    """Each provisional group that was mentioned goes, and one that gets a new name is a class."""
    site, sentences = bundle.model.site, list[str]()
    mentioned = [group for group in site.groups if group.name in said]
    if not mentioned:
        return bundle, sentences
    from onboarding.review.promoting import as_class, as_known  # it imports all of discovery

    site = replace(site, groups=tuple(group for group in site.groups if group.name not in said))
    known = {said.get(name, name): place for place, name in enumerate(bundle.classes)}
    bundle = Bundle(bundle.model.with_site(site), bundle.history, bundle.sources)
    for group in mentioned:
        if (new := said[group.name]) is None:
            sentences.append(f"Dropped {quoted(group.name)}.")
        elif new in known and bundle.model.centres_screen:
            bundle = as_known(bundle, group, known[new])
            sentences.append(f"Took {quoted(group.name)} for {quoted(new)} as it looks here.")
        else:
            bundle = as_class(bundle, group)
    return bundle, sentences


def _doubts(bundle: Bundle, members: dict[str, list[int]]) -> list[str]:
    classes = bundle.classes
    return [
        f"{quoted(classes[place])} is more like {quoted(classes[nearest])} than like what it was "
        "merged with. A class has one centre, so this can cost accuracy and raise false alarms. "
        "Check with `latejoin audit`, or give it a name of its own."
        for place, nearest in _strays(bundle.model, list(members.values()))
        if classes[place] in bundle.history.added
    ]


def _strays(model: Predictor, members: Members) -> list[tuple[int, int]]:
    """Merged classes whose nearest centre stays outside their new class, each with that centre."""
    if not (model.centres_decide or model.centres_screen):
        return []
    centres, kept = model.fleet_metric.centres, np.concatenate(members)
    distances = squared_distances(centres, centres)
    np.fill_diagonal(distances, np.inf)
    nearest = kept[distances[:, kept].argmin(axis=1)].tolist()
    merged = [(place, own) for own in members if len(own) > 1 for place in own]
    return [(place, nearest[place]) for place, own in merged if nearest[place] not in own]


def _verdicts(
    bundle: Bundle, pairs: list[tuple[str, str]], dropped: list[str]
) -> dict[str, str | None]:
    """The new name of each class that was mentioned, or None, with one spelling for each."""
    if not pairs and not dropped:
        raise InputError(
            "Nothing to change. Give a class a new name, or drop one. "
            f"The added classes are {listing(bundle.history.added, most=20)}."
        )
    wanted = [(old, "" if new is None else tidy_label(str(new))) for old, new in pairs]
    classes = {label_key(name): name for name in bundle.classes}
    groups = {label_key(group.name): group.name for group in bundle.model.site.groups}
    verdicts: dict[str, str | None] = {}
    for old, new in [*wanted, *((old, None) for old in dropped)]:
        name = (groups | classes).get(label_key(str(old)))
        if name is None:
            raise InputError(
                f"The bundle has no class {quoted(str(old))}. "
                f"Its classes are {listing([*groups.values(), *bundle.classes[::-1]], most=20)}."
            )
        if name in verdicts:
            raise InputError(f"{quoted(name)} is mentioned twice. Give it one name, or drop it.")
        if new == "":
            raise InputError(f"The new name of {quoted(name)} is empty. Name it, or drop it.")
        verdicts[name] = new
    spelling = {key: name for key, name in classes.items() if name not in verdicts}
    return {old: new and spelling.setdefault(label_key(new), new) for old, new in verdicts.items()}


def _check_federation_stays(
    bundle: Bundle, verdicts: dict[str, str | None], members: dict[str, list[int]]
) -> None:
    classes, added = bundle.classes, bundle.history.added
    for name, new in verdicts.items():
        if name in added:
            continue
        if new is None:
            raise InputError(
                f"{quoted(name)} is one of the federation's classes, which cannot be dropped. "
                f"The added classes are {listing(added, most=20)}."
            )
        others = [classes[place] for place in members[new] if classes[place] != name]
        if clash := [other for other in others if other not in added or other not in verdicts]:
            raise InputError(
                f"{quoted(name)} is one of the federation's classes, and cannot be merged into "
                f"{quoted(clash[0])}. To fold a group into it, give the group its name."
            )


def _history(
    history: History,
    classes: list[str],
    verdicts: dict[str, str | None],
    members: dict[str, list[int]],
) -> History:
    added = tuple(name for name, own in members.items() if classes[own[0]] in history.added)
    unnamed = tuple(name for name in history.unnamed if name not in verdicts)
    pools = tuple(
        replace(pool, added=tuple(verdicts.get(name) or name for name in pool.added))
        for pool in history.pools
    )
    return replace(with_class_names(history, verdicts), added=added, unnamed=unnamed, pools=pools)


def with_class_names(history: History, names: Mapping[str, str | None]) -> History:
    """With what it says of the federation's classes under their new names."""
    sites = {
        name: replace(site, records={names.get(old) or old: n for old, n in site.records.items()})
        for name, site in history.sites.items()
    }
    return replace(history, sites=sites)


def _summary(bundle: Bundle, verdicts: dict[str, str | None], members: dict[str, list[int]]) -> str:
    sentences = []
    for name, places in members.items():
        own = [bundle.classes[place] for place in places]
        if own[0] in verdicts and (len(own) == 1 or own[0] not in bundle.history.added):
            sentences.append(f"Renamed {quoted(own[0])} to {quoted(name)}.")
        if len(own) > 1 and own[0] not in bundle.history.added:
            sentences.append(f"Folded {listing(own[1:])} into {quoted(name)}.")
        elif len(own) > 1:
            sentences.append(f"Merged {listing(own)} as {quoted(name)}.")
    if dropped := [name for name, new in verdicts.items() if new is None]:
        sentences.append(f"Dropped {listing(dropped)}.")
    return " ".join(sentences)
