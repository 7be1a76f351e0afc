import pytest

from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs, replacing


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
