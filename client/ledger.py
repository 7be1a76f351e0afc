"""The site's own list of everything that left it."""

import hashlib
import json
import os
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from client.vault import sync_folder
from latejoin_core.errors import InputError
from latejoin_core.packing import take_apart
from latejoin_core.session.messages import Reply
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.secure import MaskedReply
from latejoin_core.storage.archive import array_hash

LEDGER_VERSION = 1


def bytes_by_round(lines: list[bytes]) -> dict[tuple[str, int], int]:
    """What these lines of a ledger list, by phase and round."""
    sizes: Counter[tuple[str, int]] = Counter()
    for line in lines:
        with suppress(ValueError):  # the end of a line that a power cut left unfinished
            entry = json.loads(line)
            sizes[entry["phase"], entry["round"]] += entry["bytes"]
    return sizes


def record_departure(ledger: Path, exchange: Exchange, reply: Reply) -> None:
    """Append one JSON line for each array of the reply, and one that quotes the rest of it."""
    facts, arrays = take_apart(reply)
    text, masked = json.dumps(facts).encode(), isinstance(reply, MaskedReply)
    entries = [
        {
            "kind": "facts",
            "shape": [],
            "bytes": len(text),
            "sha256": hashlib.sha256(text).hexdigest(),
            "masked": False,
            "facts": {name: value for name, value in facts.items() if value is not None},
        },
        *(
            {
                "kind": name,
                "shape": array.shape,
                "bytes": array.nbytes,
                "sha256": array_hash(array),
                "masked": masked,
            }
            for name, array in arrays.items()
        ),
    ]
    when = {
        "version": LEDGER_VERSION,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "phase": exchange.phase,
        "round": exchange.round,
    }
    try:
        _append(ledger, "".join(json.dumps(when | entry) + "\n" for entry in entries).encode())
    except OSError as error:
        raise InputError(
            f"Cannot write the ledger {ledger}: {error.strerror}. Nothing leaves until it can be."
        ) from None


def _append(ledger: Path, lines: bytes) -> None:
    """All of the lines on disk or none, and never onto the end of an unfinished one."""
    ledger.parent.mkdir(parents=True, exist_ok=True)
    with ledger.open("ab+", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        unwritten = memoryview(lines if not size or file.read(1) == b"\n" else b"\n" + lines)
        try:
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
            if ledger.is_file():  # a pipe has no disk
                os.fsync(file.fileno())
        except OSError:
            with suppress(OSError):
                file.truncate(size)
            raise
    if not size:
        sync_folder(ledger.parent)
