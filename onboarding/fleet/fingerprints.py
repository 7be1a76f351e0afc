"""Recognizing records that a bundle has already counted, without keeping anything of any one.

A table's fingerprint is the sum of its records' hashes. It ignores their order, and a running sum
finds an earlier table inside a longer one, as when each month's export repeats the last.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from latejoin_core.models.network import chunks
from latejoin_core.storage.provenance import PoolSummary


def record_hashes(values: np.ndarray) -> np.ndarray:
    """(records,) uint64. Single precision, so that saving a table as text changes nothing."""
    parts = (values[rows].astype(np.float32) + np.float32(0) for rows in chunks(len(values)))
    frames = (pd.DataFrame(np.nan_to_num(part, nan=np.inf), copy=False) for part in parts)
    return np.concatenate([pd.util.hash_pandas_object(each, index=False) for each in frames])


def fingerprint(hashes: np.ndarray) -> str:
    return hashes.sum(dtype=np.uint64, keepdims=True).astype(">u8").tobytes().hex()


def already_counted(hashes: np.ndarray, pools: Sequence[PoolSummary]) -> np.ndarray:
    """(records,) True in every unbroken run of records that is one of these pools."""
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes, dtype=np.uint64)])
    counted = np.zeros(len(hashes), dtype=bool)
    for pool in (pool for pool in pools if not pool.shared):
        sums = running[pool.records :] - running[: -pool.records]
        for start in np.flatnonzero(sums == np.uint64(int(pool.fingerprint, 16))):
            counted[start : start + pool.records] = True
    return counted
