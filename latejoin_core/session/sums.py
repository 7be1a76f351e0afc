"""A reply as named arrays that the server only adds, and the one place that adds them.

Plain and secure sessions add the same integers, so their totals agree to the bit. A plain session
of a recipe without `exact_sums` pools in floating point whatever feeds training.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from latejoin_core.packing import check, check_shape
from latejoin_core.secure.fixed_point import FixedPoint, add, runs

ALWAYS = "always"  # in place of a release, for what every site sends


@dataclass(frozen=True)
class Term:
    shape: tuple[int, ...]
    precision: FixedPoint
    release: str = ALWAYS

    @property
    def encoded_shape(self) -> tuple[int, int]:
        return self.precision.words, math.prod(self.shape)


Layout = dict[str, Term]
Arrays = dict[str, np.ndarray]  # by the names of a layout; one that is left out counts as zeros


def check_addends(layout: Layout, addends: Arrays) -> None:
    """Raise ValueError unless they fit, and no sum over any sites could overflow."""
    for name, values in addends.items():
        check(name in layout, f"its {name!r} was not asked for")
        check_shape(name, values, *layout[name].shape)
        check(layout[name].precision.holds(values), f"its {name!r} is too large to be summed")


def add_encoded(layout: Layout, totals: Arrays, addends: Arrays) -> None:
    """Add one site's plain addends, a run at a time, so that none is ever held encoded."""
    for name, values in addends.items():
        term, numbers = layout[name], values.ravel()
        if name not in totals:
            totals[name] = np.full(term.encoded_shape, 0, np.uint64)
        for run in runs(len(numbers)):
            add(totals[name][:, run], term.precision.encode(numbers[run]))


def added(layout: Layout, sites: Iterable[Mapping[str, np.ndarray]]) -> Arrays:
    """Of the sites' encoded masked arrays."""
    totals: Arrays = {}
    for arrays in sites:
        for name, array in arrays.items():
            if name in totals:
                add(totals[name], array)
            else:
                totals[name] = array.reshape(layout[name].encoded_shape).copy()
    return totals


def decoded(layout: Layout, totals: Arrays) -> Arrays:
    return {
        name: layout[name].precision.decode(total).reshape(layout[name].shape)
        for name, total in totals.items()
    }
