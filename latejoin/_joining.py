"""`latejoin.onboard`."""

from functools import partial

import pandas as pd

from latejoin_core.files import PathLike
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables import Table, TableSource, read_table
from onboarding.joining import Onboarding, onboard_table


def onboard(
    base: Bundle | PathLike,
    pool: TableSource,
    label: str | None = None,
    reference: TableSource | None = None,
    memory: str | None = None,
    seed: int = 0,
    *,
    groups: int | None = None,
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
        groups: The number of new classes, if it is known. Unset: the pool decides.
        seed: Seed of every random choice.
        settings: Any onboarding setting, such as `retain=0` or `quantile=0.99`.

    Finding nothing new is a normal outcome: `groups` is then empty, and `finding` says why.
    """
    bundle = as_bundle(base)
    table, known = read_site(bundle, pool, label, reference)
    chosen = {"memory": memory, "groups": groups, "seed": seed}
    return onboard_table(bundle, table, known, settings | chosen)


def read_site(
    base: Bundle, pool: TableSource, label: str | None, reference: TableSource | None
) -> tuple[Table, Table | None]:
    """The pool, and the reference records if there are any. One of them must have `label`."""
    features, referenced = base.features, reference is not None
    table = read_table(
        pool, label=label, features=features, blank_labels=True, optional_label=referenced
    )
    if reference is None:
        return table, None
    name = "the reference" if isinstance(reference, pd.DataFrame) else None
    read = partial(read_table, reference, features=features, name=name)
    known = read(label=label or "label", optional_label=table.labels is not None)
    return table, read(label="label") if known.labels is None else known
