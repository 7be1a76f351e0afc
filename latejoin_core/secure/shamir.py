"""Shamir's secret sharing: the secret is the constant term of a random polynomial.

`cryptography` has none, and PyCryptodome's takes a hundred times as long, in every round.
"""

import math
import secrets
from collections.abc import Mapping, Sequence

SECRET_BYTES, SHARE_BYTES = 32, 33
PRIME = 2**256 + 297  # the first that is larger than every secret


def split(secret: bytes, holders: int, threshold: int) -> list[bytes]:
    """Any `threshold` shares give the secret back, and fewer say nothing of it."""
    falling = [*(secrets.randbelow(PRIME) for _ in range(threshold - 1)), int.from_bytes(secret)]
    shares = []
    for x in range(1, holders + 1):
        y = 0
        for coefficient in falling:
            y = y * x + coefficient
        shares.append((y % PRIME).to_bytes(SHARE_BYTES))
    return shares


def recover(shares: Mapping[int, Sequence[bytes]]) -> list[bytes]:
    """Several secrets by Lagrange interpolation, from each holder's shares under its place."""
    xs = [place + 1 for place in shares]
    basis = [
        math.prod(other for other in xs if other != x)
        * pow(math.prod(other - x for other in xs if other != x), -1, PRIME)
        for x in xs
    ]
    found = (
        sum(weight * int.from_bytes(y) for weight, y in zip(basis, ys, strict=True)) % PRIME
        for ys in zip(*shares.values(), strict=True)
    )
    return [each.to_bytes(SHARE_BYTES)[-SECRET_BYTES:] for each in found]
