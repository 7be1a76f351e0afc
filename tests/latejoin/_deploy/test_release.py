import pytest
from flwr.cli.build import build_fab_from_disk

from latejoin._deploy.release import check_app, write_app
from latejoin_core.errors import FederationError
from latejoin_core.session.install import release_hash


@pytest.fixture
def app(tmp_path):
    write_app(tmp_path / "app", {"bundle": 'C:\\it\'s "here"', "resume": False})
    check_app(build_fab_from_disk(tmp_path / "app"))
    return tmp_path / "app"


def rewritten(app, old, new):
    definition = app / "pyproject.toml"
    definition.write_text(definition.read_text().replace(old, new))
    return build_fab_from_disk(app)


def test_another_release_is_refused_with_both_hashes(app):
    with pytest.raises(FederationError, match=f"000000000000.*{release_hash()[:12]}"):
        check_app(rewritten(app, release_hash(), "0" * 64))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("client.app:app", "other.app:app"),
        ("[project]", '[project]\ndependencies = ["extra"]'),
        ("[tool.latejoin]", "[tool.other]"),
    ],
)
def test_a_changed_definition_is_refused(app, old, new):
    with pytest.raises(FederationError, match="nothing of it was run"):
        check_app(rewritten(app, old, new))


def test_an_app_that_brings_code_is_refused(app):
    (app / "client.py").write_text("app = None\n")
    with pytest.raises(FederationError, match="nothing of it was run"):
        check_app(build_fab_from_disk(app))


def test_bytes_that_are_no_archive_are_refused():
    with pytest.raises(FederationError, match="nothing of it was run"):
        check_app(b"not a zip")


def test_the_hash_follows_the_source_but_not_its_line_endings(tmp_path):
    def hashed(name, source):
        (tmp_path / name / "client").mkdir(parents=True)
        (tmp_path / name / "client" / "policy.py").write_bytes(source)
        return release_hash(tmp_path / name)

    assert hashed("unix", b"a = 3\n") == hashed("windows", b"a = 3\r\n")
    assert hashed("three", b"a = 3\n") != hashed("one", b"a = 1\n")
