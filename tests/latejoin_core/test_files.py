import os
import threading
from pathlib import Path

import pytest

from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs, replacing, together

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, devices and modes")


def write(path, text):
    with replacing(path) as draft:
        draft.write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_an_interrupted_write_leaves_the_previous_file_and_no_draft(tmp_path):
    target = tmp_path / "out"
    target.write_text("before")
    with pytest.raises(KeyboardInterrupt), replacing(target) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "before")]


def test_an_input_is_recognized_under_another_name(tmp_path):
    (tmp_path / "in.csv").write_text("x")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    with pytest.raises(InputError, match="also an input"):
        check_outputs([tmp_path / "link.csv"], [tmp_path / "in.csv"])
    with pytest.raises(InputError, match="not a writable folder"):
        check_outputs([tmp_path / "in.csv" / "out"], [])


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_link_is_followed_and_permissions_are_kept(tmp_path, mode):
    real, link = tmp_path / "real", tmp_path / "link"
    link.symlink_to(real)
    write(link, "first")
    real.chmod(mode)
    with replacing(link) as draft:
        assert draft.stat().st_mode & 0o077 == 0
        draft.write_text("second")
    assert (link.is_symlink(), real.read_text()) == (True, "second")
    assert real.stat().st_mode & 0o777 == mode


@posix
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    heard = []
    reader = threading.Thread(target=lambda: heard.append(pipe.read_text()), daemon=True)
    reader.start()
    check_outputs([pipe, pipe], [])
    write(pipe, "result")
    reader.join(5)
    assert (heard, pipe.is_fifo()) == (["result"], True)


@posix
def test_a_descriptor_that_the_shell_opened_is_added_to(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("before", file=log, flush=True)
        write(f"/dev/fd/{log.fileno()}", "after")
    assert contents(tmp_path) == {"log": "before\nafter"}


def test_a_name_may_be_as_long_as_the_system_allows_and_no_longer(tmp_path):
    write(tmp_path / ("x" * 255), "fits")
    with pytest.raises(InputError, match="Cannot write"):
        check_outputs([tmp_path / ("x" * 256)], [tmp_path / ("y" * 256)])
    with pytest.raises(InputError, match="Cannot write"):
        write(tmp_path / ("x" * 256), "too long")
    assert contents(tmp_path) == {"x" * 255: "fits"}


def test_outputs_appear_together_or_not_at_all(tmp_path):
    write(tmp_path / "sheet", "answers")
    with pytest.raises(KeyboardInterrupt), together():
        write(tmp_path / "sheet", "blank")
        write(tmp_path / "bundle", "new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"sheet": "answers"}
    with together():
        write(tmp_path / "sheet", "blank")
        write(tmp_path / "bundle", "new")
        assert (tmp_path / "sheet").read_text() == "answers"
    assert contents(tmp_path) == {"sheet": "blank", "bundle": "new"}


def test_outputs_are_taken_back_if_the_last_cannot_be_moved_into_place(tmp_path, monkeypatch):
    def replace(path, target, replace=Path.replace):
        if target.name == "locked":
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    write(tmp_path / "sheet", "answers")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match="locked: Permission denied"), together():
        for name in ("sheet", "report", "locked"):
            write(tmp_path / name, "new")
    assert contents(tmp_path) == {"sheet": "answers"}


def test_a_full_disk_gets_a_message(tmp_path):
    with pytest.raises(InputError, match="out: No space left"), replacing(tmp_path / "out"):
        raise OSError(28, "No space left on device")
    assert contents(tmp_path) == {}


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "signed.csv").touch()
    monkeypatch.setattr(os, "access", lambda asked, mode: asked != path)  # root may write anything
    with pytest.raises(InputError, match="is read-only"):
        check_outputs([path], [])


def test_a_killed_runs_drafts_are_cleared_by_the_next_but_no_running_ones(tmp_path, python):
    killed = (
        "import os; from latejoin_core.files import replacing\nwith replacing('a'): os._exit(9)"
    )
    assert python(killed).status == 9
    (left,) = tmp_path.glob("*.partial")
    with replacing(tmp_path / "b") as running:
        with replacing(tmp_path / "c"):
            pass
        assert (left.exists(), running.exists()) == (False, True)
