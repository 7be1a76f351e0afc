import json
import os
import resource

import pytest

from client.ledger import bytes_by_round, record_departure
from latejoin_core.errors import InputError
from latejoin_core.session.messages import Introduction, Reply
from latejoin_core.session.progress import Tail
from latejoin_core.session.schedule import Exchange

DEPARTURE = Exchange("close", 1, "close"), Reply(Introduction("north", "", {"x": 3}, (), ()))


def test_a_disk_that_fills_up_is_named_and_leaves_no_half_line(tmp_path):
    ledger, limits = tmp_path / "ledger", resource.getrlimit(resource.RLIMIT_FSIZE)
    record_departure(ledger, *DEPARTURE)
    before = ledger.read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 20, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write the ledger .*Nothing leaves"):
            record_departure(ledger, *DEPARTURE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ledger.read_bytes() == before


def test_a_line_is_on_disk_before_its_reply_may_leave(tmp_path, monkeypatch):
    ledger, synced = tmp_path / "ledger", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    record_departure(ledger, *DEPARTURE)
    assert [each.st_ino for each in synced] == [ledger.stat().st_ino, tmp_path.stat().st_ino]
    assert synced[0].st_size == ledger.stat().st_size > 0


def test_a_line_that_was_cut_short_spoils_no_other(tmp_path):
    ledger = tmp_path / "ledger"
    reader = Tail(ledger)
    ledger.write_text('{"version": 1, "ti')
    record_departure(ledger, *DEPARTURE)
    entry = json.loads(ledger.read_text().splitlines()[1])
    assert bytes_by_round(reader.new_lines()) == {("close", 1): entry["bytes"]}
