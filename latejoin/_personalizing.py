"""`latejoin.personalize` and `latejoin.audit`."""

from functools import partial
from typing import Literal

from latejoin_core.files import PathLike
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables import TableSource, read_table
from latejoin_core.tables.cleaning import cleaned
from onboarding.audit.auditing import audit_table
from onboarding.audit.lineage import lineage
from onboarding.audit.result import Audit
from onboarding.personal.personalization import Personalization, personalize_table


def personalize(
    base: Bundle | PathLike,
    table: TableSource,
    label: str = "label",
    strength: float | Literal["auto"] = "auto",
    shared_offset: bool = True,
    *,
    max_harm: float | None = None,
    validate: TableSource | None = None,
    seed: int = 0,
) -> Personalization:
    """Move the class centres toward one site's labelled records, offline.

    Args:
        base: A bundle with moments: the federation's, or a late site's.
        table: The site's labelled records. Classes may be sparse or absent.
        label: The column of classes, in `table` and in `validate`.
        strength: λ: how many local records the shared centre is worth. 0 adopts the local means.
            `auto` takes the one with the best balanced accuracy on records that it did not fit.
        shared_offset: Move every class, absent ones too, by the offset that the site's classes
            have in common. False gives FedGRC's published rule.
        max_harm: The most that may go from correct to incorrect in each support group, as a
            share. If no strength can be shown to meet it, the result's bundle is `base`.
        validate: Held-out labelled records from the site, as evidence in place of cross-validation.
        seed: Seed of every random choice.

    The result's bundle is site-private: the site's class means can be read from it.
    """
    bundle = as_bundle(base)
    preparation = bundle.model.preparation
    read = partial(read_table, label=label, features=bundle.features, preparation=preparation)
    site = cleaned(read(table), bundle.model)
    held_out = None
    if validate is not None:
        held_out = cleaned(read(validate), bundle.model)
    return personalize_table(
        bundle,
        site,
        strength=strength,
        shared_offset=shared_offset,
        max_harm=max_harm,
        validation=held_out,
        seed=seed,
    )


def audit(
    before: Bundle | PathLike,
    after: Bundle | PathLike,
    table: TableSource,
    label: str | None = "label",
) -> Audit:
    """Find every decision on a table that differs between two related bundles.

    Args:
        before: The earlier bundle.
        after: One from the same federated session: personalized, onboarded, renamed or merged.
        table: Records that neither bundle was fitted to.
        label: The column of true classes. With None, or if the table has no column `label`,
            changes are counted but not judged.
    """
    first, second = as_bundle(before), as_bundle(after)
    lineage(first, second)  # or a stranger's features would be reported as the table's fault
    features = list(dict.fromkeys(first.features + second.features))
    records = read_table(
        table,
        label=label,
        features=features,
        optional_label=label == "label",
        preparation=second.model.preparation,
    )
    return audit_table(first, second, records)
