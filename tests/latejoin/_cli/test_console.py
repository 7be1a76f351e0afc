import errno
import io
import sys

import pandas as pd
import pytest

from latejoin._cli import console
from latejoin._cli.status_line import with_status_line
from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.session.progress import Event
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


class Terminal(io.StringIO):
    def isatty(self):
        return True


def slow_command():
    with console.progress("starting the sites") as listener:
        listener(Event("base", 1, 20))
        listener(Event(warning="a site is away"))
    doing("reading pool.csv", 0.5)
    console.say("the result")


def test_a_terminal_shows_what_is_going_on_and_is_left_with_the_results(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with_status_line(slow_command)()
    shown = terminal.getvalue()
    assert all(text in shown for text in ("base, 1 of 20", "a site is away", "reading pool.csv"))
    assert shown.endswith("\x1b[2K")  # the line is erased
    assert capsys.readouterr().out == "the result\n"


def test_a_pipe_gets_results_and_warnings_alone(capsys):
    with_status_line(slow_command)()
    assert tuple(capsys.readouterr()) == ("the result\n", "warning: a site is away\n")


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't allocate memory: 8 bytes")])
def test_running_out_of_memory_is_a_message(cli, monkeypatch, tmp_path, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr("latejoin_core.storage.bundle.load", fail)
    done = cli("predict", "a.bundle", "a.csv")
    assert (done.status, "ran out of memory" in done.err) == (2, True)
