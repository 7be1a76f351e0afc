"""What a pool's labels mean, given the names that a bundle's classes have had."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin_core.names import label_key, quoted
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from onboarding.fleet.union import is_placeholder
from onboarding.review.renaming import renamed


def in_merged_names(base: Bundle, pool: Table) -> Table:
    """A site goes on using its own word for a class that a merge joined under another name."""
    if pool.labels is None:
        return pool
    sources, taken = base.sources, set(map(label_key, base.classes))
    words = {sources.namings[key].name or "": place for key, place in sources.places.items()}
    meant = {
        label_key(word): base.classes[place]
        for word, place in words.items()
        if word and not is_placeholder(word) and label_key(word) not in taken
    }
    read = {
        word: meant[label_key(word)] for word in pd.unique(pool.labels) if label_key(word) in meant
    }
    notes = [
        f"Read the label {quoted(word)} as {quoted(name)}, which a merge joined it with."
        for word, name in read.items()
    ]
    labels = pd.Series(pool.labels, dtype=object).replace(read).to_numpy() if read else pool.labels
    return replace(pool, labels=labels, warnings=(*pool.warnings, *notes))


def named_by_labels(base: Bundle, pool: Table) -> tuple[Bundle, list[str]]:
    """An earlier pool's unnamed class takes a new name that all its records here are given.

    Most of that name's records must be its own, too. `pool` has only usable records.
    """
    if pool.labels is None or not base.history.unnamed:
        return base, []
    told, taken = pool.take(pool.labels != ""), set(map(label_key, base.classes))
    assert told.labels is not None
    verdicts, pairs = base.model.judge(told.values), []
    for name in base.history.unnamed:
        own = verdicts.classes == base.classes.index(name)
        own &= verdicts.novelty <= base.model.threshold
        words = np.unique(told.labels[own])
        if len(words) == 1 and label_key(words[0]) not in taken:
            pairs += [(name, words[0])] * bool(own[told.labels == words[0]].mean() > 1 / 2)
    notes = [f"The labels show that {quoted(old)} is {quoted(new)}." for old, new in pairs]
    return (renamed(base, pairs, [])[0] if pairs else base), notes
