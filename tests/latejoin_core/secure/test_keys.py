import hashlib

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from latejoin_core.secure.keys import KeyPair, apply_masks, new_secret


def test_a_mask_is_the_stream_of_chacha20_from_a_64_bit_counter_and_never_repeats():
    arrays = [np.zeros((1, 8), np.uint64) for _ in range(3)]
    apply_masks(arrays[:2], [(bytes(32), True)], "prototypes")
    apply_masks(arrays[2:], [(bytes(32), True)], "moments")
    # RFC 8439 encrypts from block 1, and its nonce begins with the upper half of that counter.
    nonce = bytes(4) + hashlib.sha256(b"prototypes").digest()[:8]
    assert arrays[1].tobytes() == ChaCha20Poly1305(bytes(32)).encrypt(nonce, bytes(64), None)[:64]
    assert len(np.unique(arrays)) == 24


def test_two_sites_masks_cancel():
    ours, theirs, words = KeyPair(new_secret()), KeyPair(new_secret()), np.zeros((2, 9), np.uint64)
    apply_masks([words], [ours.mask_with(theirs.public)], "always")
    assert words.all()
    apply_masks([words], [theirs.mask_with(ours.public)], "always")
    assert not words.any()


def test_a_box_opens_only_for_its_recipient_from_its_sender_under_its_label():
    sender, recipient, other = (KeyPair(new_secret()) for _ in range(3))
    box = sender.seal(recipient.public, b"share", b"1")
    assert recipient.unseal(sender.public, box, b"1") == b"share"
    for opener, source, label in (
        (other, sender, b"1"),
        (recipient, sender, b"2"),
        (sender, recipient, b"1"),
    ):
        with pytest.raises(ValueError, match="not sealed for this site"):
            opener.unseal(source.public, box, label)
