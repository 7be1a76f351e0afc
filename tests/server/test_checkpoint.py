import pytest

from latejoin_core.errors import BundleError, FederationError, InputError
from latejoin_core.session.run_config import Run, bundle_of


@pytest.fixture
def checkpoint(stage, tmp_path):
    with pytest.raises(FederationError):
        stage.run(disconnect="site-c:base:2", quorum=3, checkpoint=tmp_path / "checkpoint")
    return tmp_path / "checkpoint"


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"base_rounds": 3}, {"min_class_records": 4}, {"withhold": "fisher"}]
)
def test_other_settings_are_refused(stage, checkpoint, change):
    before = checkpoint.read_bytes()
    with pytest.raises(InputError, match=f"{next(iter(change)).replace('_', '-')} was"):
        stage.run(checkpoint=checkpoint, resume=True, **change)
    assert checkpoint.read_bytes() == before


def test_one_changed_cell_is_refused(stage, checkpoint):
    stage.frames["site-b"].loc[5, "f2"] += 1e-6
    with pytest.raises(InputError, match="'site-b' have changed"):
        stage.run(checkpoint=checkpoint, resume=True)


def test_other_sites_are_refused(stage, checkpoint):
    stage.frames["site-d"] = stage.frames.pop("site-c")
    with pytest.raises(InputError, match="its sites were"):
        stage.run(checkpoint=checkpoint, resume=True)


def test_a_site_that_returns_later_with_other_records_is_not_averaged_in(stage, checkpoint):
    stage.frames["site-c"].loc[5, "f2"] += 1
    bundle = stage.run(checkpoint=checkpoint, resume=True, disconnect="site-c:schema:1:1")
    assert bundle.history.sites["site-c"].rounds["base"] == 1
    assert "changed during the session" in bundle.warnings[0]


def test_a_truncated_checkpoint_is_refused(stage, checkpoint):
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    with pytest.raises(BundleError, match="damaged"):
        stage.run(checkpoint=checkpoint, resume=True)


def test_the_command_exits_3_below_quorum_and_resumes(stage, cli, tmp_path):
    for name, frame in stage.frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    command = ["federate", *sorted(tmp_path.glob("*.csv")), "--engine", "inprocess"]
    command += ["--set", "base-rounds=2", "--set", "expert-rounds=1"]
    failed = cli(*command, "--disconnect", "site-a:base:2", "--disconnect", "site-c:base:1")
    assert failed.status == 3 and "Missing: site-a (no reply), site-c (no reply)" in failed.err
    assert not (tmp_path / "base.bundle").exists()
    assert cli(*command, "--resume").status == 0
    assert [path.name for path in tmp_path.glob("base*")] == ["base.bundle"]


def test_a_session_of_the_declared_rounds_resumes_though_the_default_has_fewer(stage, tmp_path):
    unset = {"expert_rounds": None, "expert_epochs": None, "checkpoint": tmp_path / "checkpoint"}
    with pytest.raises(FederationError):
        stage.run(disconnect="site-c:experts:25", quorum=3, **unset)
    resumed, fresh = stage.run(resume=True, **unset), stage.run(**unset)
    rounds = [each.history.sites["site-c"].rounds["experts"] for each in (resumed, fresh)]
    assert rounds == [each.model.settings.expert_rounds for each in (resumed, fresh)] == [30, 5]


def test_a_new_session_keeps_the_checkpoint_of_a_stopped_one(stage, cli, tmp_path):
    for name, frame in stage.frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    command = ["federate", *sorted(tmp_path.glob("*.csv")), "--engine", "inprocess"]
    command += ["--set", "statistics-only=true", "--set", "quorum=3"]
    assert cli(*command, "--disconnect", "site-a:summaries:1").status == 3
    stopped = (tmp_path / "base.bundle.checkpoint").read_bytes()
    assert "which is now base.bundle-2.checkpoint" in cli(*command).err
    assert (tmp_path / "base.bundle-2.checkpoint").read_bytes() == stopped


def test_a_run_config_that_names_no_bundle_replaces_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("base.bundle", "base-2.bundle", "base-2.bundle.checkpoint"):
        (tmp_path / name).touch()
    configs = {"bundle": ""}, {"resume": True}, {"bundle": "base.bundle"}
    chosen = [bundle_of(Run.parse(config)).name for config in configs]
    assert chosen == ["base-3.bundle", "base-2.bundle", "base.bundle"]
