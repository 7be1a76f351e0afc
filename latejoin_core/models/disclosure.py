"""When a summary of some records is as good as one of them."""

import numpy as np


def has_distinct(values: np.ndarray, rows: np.ndarray, least: int) -> bool:
    """Whether these rows hold at least so many different records."""
    seen: set[bytes] = set()
    for row in rows:
        seen.add((values[row] + 0.0).tobytes())  # adding zero makes −0 equal to 0
        if len(seen) >= least:
            return True
    return False
