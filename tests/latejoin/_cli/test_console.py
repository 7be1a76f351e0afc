import errno
import io
import sys

import pandas as pd
import pytest

from latejoin._cli import console
from latejoin_core.errors import InputError
from latejoin_core.tables import write_csv


@pytest.mark.parametrize(("encoding", "shown"), [("cp1252", "é \\u6469"), ("cp932", "\\xe9 摩")])
def test_redirected_output_survives_a_code_page(monkeypatch, encoding, shown):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), encoding))
    with console.tolerant_streams():
        console.say("é 摩")
        console.show_table(["name", "score"], [["é 摩", None]])
        write_csv(pd.DataFrame({"name": ["é 摩"]}), sys.stdout)
    said, _, table = written.getvalue().partition(b"name\n")
    assert said.decode(encoding).count(shown) == 2
    assert table.decode("utf-8") == "é 摩\n"


def test_a_full_disk_gets_a_message():
    with pytest.raises(InputError, match="ledger: No space"), console.tolerant_streams():
        raise OSError(errno.ENOSPC, "No space left on device", "ledger")
