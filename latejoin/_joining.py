"""`latejoin.onboard`."""

from collections.abc import Sequence

from latejoin_core.files import PathLike
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables import TableSource
from onboarding.arrival import read_site
from onboarding.result import Onboarding


def onboard(
    base: Bundle | PathLike,
    pool: TableSource,
    label: str | None = None,
    reference: TableSource | None = None,
    memory: str | None = None,
    seed: int = 0,
    *,
    healthy: str | None = None,
    groups: int | None = None,
    without: Sequence[str] = (),
    by: str | None = None,
    running: str | None = None,
    **settings: object,
) -> Onboarding:
    """Find the new conditions in a late site's table and add them to the model, offline.

    Args:
        base: The federation's bundle, or an earlier late site's.
        pool: The site's records, familiar and unfamiliar together.
        label: A column of verified labels, used instead of discovery. If some cells are blank,
            the filled ones steer discovery and name its groups.
        reference: A few labelled records of known conditions from this site. They align the model
            with a shifted site and recalibrate its screen, which makes the bundle site-private.
            Their column of classes is `label`, which the pool may then lack, or else "label".
        memory: How the network remembers old classes: `dual`, `global`, `local`, `ewc`, `lwf`,
            `frozen-head` or `finetune`. The network then decides, unless `classifier` says
            otherwise. Unset: the best that the bundle allows.
        healthy: The class of records with no fault, which the new bundle keeps. It may be one
            that the pool's labels bring. Unset: the one that `base` names, if any.
        groups: The number of new classes, if it is known. Unset: the pool decides.
        without: Features that this site does not measure. The new bundle does not need them.
        by: The column that names each record's machine. Healthy records that have times become
            that machine's history, against which `monitor` judges it.
        running: When a machine runs, such as "speed > 100". The new bundle remembers it.
        seed: Seed of every random choice.
        settings: Any onboarding setting, such as `retain=0` or `quantile=0.99`.

    Finding nothing new is a normal outcome: `groups` is then empty, and `finding` says why.
    """
    lost = [without] if isinstance(without, str) else list(map(str, without))
    site = read_site(as_bundle(base), pool, label, reference, lost, (), by, running)
    chosen = {"memory": memory, "groups": groups, "seed": seed, "healthy": healthy}
    return site.onboard(settings | chosen)
