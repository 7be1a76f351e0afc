"""`latejoin.onboard`."""

from latejoin_core.bundle import Bundle, as_bundle
from latejoin_core.files import PathLike
from latejoin_core.tables import TableSource, read_table
from onboarding.joining import Onboarding, onboard_table


def onboard(
    base: Bundle | PathLike,
    pool: TableSource,
    label: str | None = None,
    *,
    memory: str | None = None,
    groups: int | None = None,
    seed: int = 0,
    **settings: object,
) -> Onboarding:
    """Find the new conditions in a late site's table and add them to the model, offline.

    Args:
        base: The federation's bundle, or an earlier late site's.
        pool: The site's records, familiar and unfamiliar together.
        label: A column of verified labels, used instead of discovery. If some cells are blank,
            the filled ones steer discovery and name its groups.
        memory: How the network remembers old classes: `dual`, `global`, `local`, `ewc`, `lwf`,
            `frozen-head` or `finetune`. The network then decides alone. Unset: the best
            that the bundle allows.
        groups: The number of new classes, if it is known. Unset: the pool decides.
        seed: Seed of every random choice.
        settings: Any onboarding setting, such as `retain=0` or `quantile=0.99`.

    Finding nothing new is a normal outcome: `groups` is then empty, and `finding` says why.
    """
    bundle = as_bundle(base)
    table = read_table(pool, label=label, features=bundle.features, blank_labels=True)
    return onboard_table(bundle, table, memory=memory, groups=groups, seed=seed, **settings)
