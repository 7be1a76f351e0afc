"""`latejoin.merge`."""

import os
from collections.abc import Iterable

from latejoin_core.errors import InputError
from latejoin_core.files import PathLike
from latejoin_core.names import printable
from latejoin_core.storage.bundle import Bundle, load
from onboarding.merging.kinship import Parent
from onboarding.merging.merging import Merge, merge_bundles


def merge(
    bundles: Iterable[Bundle | PathLike],
    match: str = "name",
    base: Bundle | PathLike | None = None,
    site: Bundle | PathLike | None = None,
) -> Merge:
    """Bring late sites' discoveries together in one bundle. It needs no records.

    Args:
        bundles: Descendants of one federated session, in any order. What they share counts once.
        match: `name` joins the classes that people named alike. `similar` also joins those that
            the statistics cannot tell apart.
        base: Their last common parent. Only bundles of format 1 need it.
        site: Your own site's bundle. It counts as one of the bundles, and what the site has
            confirmed stays over the merged fleet. Without it, the result is fitted to no site.
    """
    if isinstance(bundles, Bundle | str | os.PathLike):
        raise InputError("The bundles are a list, such as ['a.bundle', 'b.bundle'].")
    parents = [_parent(each, f"bundle {number}") for number, each in enumerate(bundles, start=1)]
    elder = None if base is None else _parent(base, "the base")
    return merge_bundles(parents, match, elder, None if site is None else _parent(site, "the site"))


def _parent(source: Bundle | PathLike, name: str) -> Parent:
    if isinstance(source, Bundle):
        return Parent(source, name)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Expected a bundle or its path as {name}, but got {type(source).__name__}. "
            "A result of `onboard` has its bundle in `.bundle`."
        )
    return Parent(load(source), printable(os.fspath(source)))
