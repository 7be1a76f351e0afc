"""Key agreement (X25519, then HKDF), sealed boxes (ChaCha20-Poly1305) and masks (ChaCha20).

Every secret comes from the system's randomness. Public keys travel as hexadecimal text.
"""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import Field

from latejoin_core.secure.fixed_point import add, subtract
from latejoin_core.secure.shamir import SECRET_BYTES, SHARE_BYTES

NONCE_BYTES, TAG_BYTES = 12, 16
BOX_BYTES = NONCE_BYTES + 2 * SHARE_BYTES + TAG_BYTES  # with a share of each of a site's secrets

PublicKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Mask = tuple[bytes, bool]  # its seed, and whether it is added or subtracted


def new_secret() -> bytes:
    return secrets.token_bytes(SECRET_BYTES)


class KeyPair:
    def __init__(self, secret: bytes) -> None:
        self._private = X25519PrivateKey.from_private_bytes(secret)
        self.public = self._private.public_key().public_bytes_raw().hex()
        self._ciphers: dict[str, ChaCha20Poly1305] = {}

    def _agreed(self, peer: str, purpose: bytes) -> bytes:
        shared = self._private.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(peer)))
        return HKDF(SHA256(), SECRET_BYTES, None, b"latejoin " + purpose).derive(shared)

    def mask_with(self, peer: str) -> Mask:
        """One of the two adds it and the other subtracts it, so it cancels in their sum."""
        return self._agreed(peer, b"mask"), self.public < peer

    def seal(self, recipient: str, contents: bytes, label: bytes) -> bytes:
        """A box that only the recipient can open, and only under the same label."""
        nonce, cipher = secrets.token_bytes(NONCE_BYTES), self._cipher(recipient)
        return nonce + cipher.encrypt(nonce, contents, self.public.encode() + label)

    def unseal(self, sender: str, box: bytes, label: bytes) -> bytes:
        nonce, sealed = box[:NONCE_BYTES], box[NONCE_BYTES:]
        try:
            return self._cipher(sender).decrypt(nonce, sealed, sender.encode() + label)
        except InvalidTag:
            raise ValueError("a share was not sealed for this site, or was changed") from None

    def _cipher(self, peer: str) -> ChaCha20Poly1305:
        if peer not in self._ciphers:
            self._ciphers[peer] = ChaCha20Poly1305(self._agreed(peer, b"shares"))
        return self._ciphers[peer]


def apply_masks(encoded: Sequence[np.ndarray], masks: Iterable[Mask], release: str) -> None:
    """In place. Each release has its own stream from a seed, which runs on through its arrays."""
    nonce = bytes(8) + hashlib.sha256(release.encode()).digest()[:8]  # after a 64-bit counter
    streams = [(Cipher(ChaCha20(seed, nonce), None).encryptor(), added) for seed, added in masks]
    for array in encoded:
        zeros, mask = bytes(array.nbytes), np.empty(array.shape, "<u8")
        for stream, added in streams:
            stream.update_into(zeros, mask.data.cast("B"))
            (add if added else subtract)(array, mask)
