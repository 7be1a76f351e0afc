"""What the manual shows to programs, by name. Nothing else is promised, so nothing else is here.

To change a line, give the upgrade step in the changelog. Elsewhere, tests/test_docs.py runs the
manual's examples, and tests/latejoin_core/test_settings.py holds its list of settings.
"""

import inspect
import json
from pathlib import Path

import onnxruntime
import pytest
import typer

import latejoin
from latejoin._cli import app

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

STORED = Path(__file__).parent / "format-1"
BASE = STORED / "adaptive-base.bundle"
FOUND = STORED / "discovered.bundle"
RECORDS = STORED / "records.csv"
POOL = STORED / "pool.csv"
SITE = STORED / "site-a.csv"
PAIR = (STORED / "adaptive.bundle", STORED / "personalized.bundle")
PARENTS = [
    STORED.with_name("format-2") / f"{name}.bundle" for name in ("discovered", "adaptive-merged")
]
SESSION = ("--engine", "inprocess", "--config", STORED / "settings.toml")
FEDERATE = ("federate", SITE, STORED / "site-b.csv", *SESSION)

# The arguments that may be given by position, in order, and then those given by name.
CALLS = {
    "federate": (
        "sites label",
        "engine healthy seed relabel strategy mods callback metrics ray_address",
    ),
    "rehearse": ("sites test", "lose phases rounds seeds"),
    "load": ("path", ""),
    "onboard": ("base pool", "label healthy"),
    "rename": ("bundle names", ""),
    "merge": ("bundles", "match base site"),
    "personalize": ("base table", "label"),
    "audit": ("before after table", "label"),
    "evaluate": ("bundle table", "label"),
    "monitor": ("bundle table", "time by alarm running"),
    "report": ("result path", ""),
    "export": ("bundle path", "raw"),
    "features": ("folder window rate", "speed lines"),
    "table_options": (
        "",
        "sheet encoding window rate resample speed lines label_from channels time dates every use",
    ),
    "Classifier": ("bundle", ""),
}

RECORDING = "--window --rate --resample --speed --lines --channels --label-from --time --encoding"
TABLE = f"{RECORDING} --sheet --dates --every --use"
TRAINING = "--healthy --method --secure --seed --set --config --strategy"
RUNNING = f"{TRAINING} --fraction --validate --metrics --resume --out --report --json"
FLAGS = {
    "federate": f"{TABLE} {RUNNING} --label --ignore --relabel --engine --ray-address --ledgers "
    "--disconnect --dropout --slow --withhold --release --policy",
    "rehearse": f"{TABLE} {TRAINING} --label --test --lose --phase --rounds --seeds --out --report",
    "onboard": f"{TABLE} --label --healthy --questions --answers --assignments --reference "
    "--without --groups --memory --classifier --retain --quantile --share --out --report --json",
    "predict": f"{TABLE} --quantile --out --json",
    "monitor": f"{TABLE} --by --running --alarm --healthy --quantile --verdicts --out --report",
    "evaluate": f"{TABLE} --label --json",
    "personalize": f"{TABLE} --label --strength --no-shared-offset --validate --max-harm --out",
    "audit": f"{TABLE} --label --max-harm --out --report --json",
    "rename": "--drop --out",
    "merge": "--match --base --site --out",
    "inspect": "--json",
    "export": "--double --numbers-only --raw --window --rate --speed --lines --channels --out",
    "features": f"{RECORDING} --out --json",
    "split": "--label --sites --by --late --out",
    "settings": "--json",
    "demo": "--data",
    "reproduce": "--data --label --late --only --seeds --out",
    "coordinator keys": "",
    "coordinator run": RUNNING,
    "site keys": "",
    "site run": f"{TABLE} --label --ignore --relabel --coordinator --key --wait --release --secure "
    "--secure-release --withhold-variation --min-class-records --min-class-sites --min-sites",
    "plant init": "--time --by --running",
    "plant add": TABLE,
    "plant status": "--json",
    "plant label": "",
    "plant update": "",
    "plant undo": "--step",
    "plant share": "--out",
    "plant bundle": "--out",
    "plant serve": "--port --inbox",
}

PERSONALIZATION = "bundle finding strength accuracy_before accuracy_after harms by_class warnings"
AUDIT = (
    "records changed harmed helped accuracy_before accuracy_after groups by_class transfers flips "
    "certified sweep finding steps matched warnings"
)
EVALUATION = "accuracy confusion false_alarms missed_faults"


def missing(names, offered):
    return [name for name in names.split() if name not in offered]


@pytest.mark.parametrize("name", CALLS)
def test_arguments(name):
    by_position, by_name = (names.split() for names in CALLS[name])
    signature = inspect.signature(getattr(latejoin, name))
    bound = signature.bind(*by_position, **dict.fromkeys(by_name))
    assert [bound.arguments[argument] for argument in by_position] == by_position
    assert set(by_name) <= set(signature.parameters)


def test_errors():
    assert issubclass(latejoin.BundleError, latejoin.InputError)
    assert issubclass(latejoin.InputError, latejoin.LatejoinError)
    assert issubclass(latejoin.FederationError, latejoin.LatejoinError)
    assert issubclass(latejoin.LatejoinWarning, Warning)


def test_commands_and_flags():
    root = typer.main.get_command(app)
    for name, flags in FLAGS.items():
        command = root
        for word in name.split():
            command = command.commands[word]
        offered = [flag for one in command.params for flag in (*one.opts, *one.secondary_opts)]
        assert missing(flags, offered) == [], name


def test_results():
    onboarding = latejoin.onboard(BASE, POOL, label="label")
    members = {
        "classes healthy features method warnings doubts metrics predict save": onboarding.bundle,
        "bundle finding groups undecided questions enough accuracy shared warnings assignments "
        "memory": onboarding,
        "name size stability nearest compared_with features typical": onboarding.groups[0],
        "bundle finding warnings pairs made_of": latejoin.merge(PARENTS),
        "alarms machines verdicts finding warnings": latejoin.monitor(BASE, RECORDS),
        "fit predict predict_proba": latejoin.Classifier(BASE),
        PERSONALIZATION: latejoin.personalize(BASE, SITE),
        AUDIT: latejoin.audit(*PAIR, RECORDS),
        EVALUATION: latejoin.evaluate(FOUND, POOL),
    }
    for names, result in members.items():
        assert missing(names, dir(result)) == []


def test_columns():
    predicted = "prediction confidence novelty unfamiliar filled confirmed group"
    assert list(latejoin.load(BASE).predict(RECORDS))[-7:] == predicted.split()
    metrics = "step phase round loss accuracy sites away bytes_sent bytes_received seconds"
    assert missing(metrics, latejoin.load(PARENTS[0]).metrics) == []
    watched = latejoin.monitor(BASE, RECORDS)
    alarms = "start end condition confirmed records share machine open raised features severity"
    assert missing(alarms, watched.alarms) == []
    assert missing("severity", watched.verdicts) == []


def test_the_exported_model(tmp_path):
    latejoin.export(BASE, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert [(one.name, one.type) for one in session.get_inputs()] == [("features", "tensor(float)")]
    outputs = "prediction probabilities novelty unfamiliar class_index filled confirmed"
    assert [one.name for one in session.get_outputs()][:7] == outputs.split()
    metadata = session.get_modelmeta().custom_metadata_map
    assert missing("features classes threshold method bundle", metadata) == []


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (FEDERATE, "replay"),
        (("onboard", BASE, POOL), "right guesses answers accuracy enough not_healthy"),
        (("personalize", BASE, SITE), PERSONALIZATION),
        (("audit", *PAIR, RECORDS), AUDIT),
        (("evaluate", FOUND, POOL), EVALUATION),
        (("inspect", FOUND), "confirmed pools to_drop"),
    ],
    ids=["federate", "onboard", "personalize", "audit", "evaluate", "inspect"],
)
def test_json_keys(cli, arguments, keys):
    done = cli(*arguments, "--json")
    assert done.status == 0, done.err
    assert missing(keys, json.loads(done.out)) == []


@pytest.mark.parametrize(
    ("status", "arguments"),
    [
        (0, ["--version"]),
        (0, ["onboard", BASE, SITE]),  # nothing is new
        (0, ["audit", BASE, FOUND, POOL, "--max-harm", 0.1]),
        (1, ["audit", STORED / "adaptive.bundle", "harmful.bundle", RECORDS, "--max-harm", 0.1]),
        (2, ["predict", BASE]),
        (2, ["predict", BASE, "missing.csv"]),
        (2, ["predict", RECORDS, RECORDS]),
        (2, [*FEDERATE, "--set", "no-such-setting=1"]),
        (3, [*FEDERATE, "--disconnect", "site-b:scaling:1"]),
    ],
)
def test_exit_statuses(cli, status, arguments):
    if "harmful.bundle" in arguments:
        latejoin.rename(STORED / "adaptive.bundle", drop=["slow"]).save("harmful.bundle")
    assert cli(*arguments).status == status
