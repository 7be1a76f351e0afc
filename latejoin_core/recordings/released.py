"""Today's table of features, for a bundle of release 0.2.0.

That release kept three digits of a rate, and found none in some files that give one today.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from latejoin_core.recordings.recipe import Extraction


def at_released_rate(
    headers: Sequence[str], features: Sequence[str]
) -> tuple[Sequence[str], np.ndarray | None]:
    """The headers as the bundle names them, and a factor for each of its features, if needed."""
    ours, theirs = Extraction.of(features), Extraction.of(headers)
    if not (ours and theirs and theirs.rate) or ours.welch or ours.rate == theirs.rate:
        return headers, None
    if ours.rate not in (None, float(f"{theirs.rate:.3g}")):
        return headers, None
    from latejoin_core.recordings.formulas import feature_names  # which imports SciPy

    released = replace(theirs, rate=ours.rate)
    names = dict(zip(feature_names(theirs), feature_names(released), strict=True))
    is_frequency = [" mean frequency " in one or " frequency spread " in one for one in features]
    factors = np.where(is_frequency, (ours.rate or 1000) / theirs.rate, 1)
    return [names.get(header, header) for header in headers], factors
