"""What each release offered to programs. A later one may add to it, but never take away.

`releases/VERSION/` holds the facts, one a line. To pin a new release, run this file with
LATEJOIN_PIN=VERSION.
"""

import dataclasses
import inspect
import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import typer

import latejoin
from latejoin._cli import app

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

RELEASES, STORED = Path(__file__).parent / "releases", Path(__file__).parent / "format-1"
BASE, FOUND = STORED / "adaptive-base.bundle", STORED / "discovered.bundle"
RECORDS, POOL, SITE = STORED / "records.csv", STORED / "pool.csv", STORED / "site-a.csv"
PAIR = (STORED / "adaptive.bundle", STORED / "personalized.bundle")
PARENTS = [
    STORED.with_name("format-2") / f"{name}.bundle" for name in ("discovered", "adaptive-merged")
]
SESSION = ("--engine", "inprocess", "--config", STORED / "settings.toml")
FEDERATE = ("federate", SITE, STORED / "site-b.csv", *SESSION, "--release", "fisher")
SHORT = ("--set", "base-rounds=1", "--set", "expert-rounds=1", "--set", "adaptation-rounds=1")

MEMBERS = {  # these classes have other members, which are internal
    "Bundle": "classes features method warnings doubts metrics predict save",
    "Classifier": "classes_ feature_names_in_ n_features_in_ fit predict predict_proba score",
}
KEYED_BY_DATA = {  # objects in --json whose keys are names of classes or sites, or sentences
    *("records", "predictions", "sites", "by_class", "matched", "support", "left_out"),
    *("memories_needing", "renamed", "made_of", "confusion"),
}


def released(topic):
    files = RELEASES.glob(f"*/{topic}.txt")
    return {line for path in files for line in path.read_text(encoding="utf-8").splitlines()}


def assert_kept(topic, facts):
    facts = set(facts)
    if version := os.environ.get("LATEJOIN_PIN"):
        (RELEASES / version).mkdir(parents=True, exist_ok=True)
        text = "".join(f"{fact}\n" for fact in sorted(facts))
        (RELEASES / version / f"{topic}.txt").write_text(text, encoding="utf-8")
    pinned = released(topic)
    assert pinned, f"nothing is pinned for {topic}"
    # A demand is the reverse of an offer: it may be dropped, but a released call gains none.
    assert sorted(fact for fact in pinned - facts if " needs " not in fact) == []
    demands = [fact.split(" needs ") for fact in facts - pinned if " needs " in fact]
    assert [(owner, argument) for owner, argument in demands if owner in pinned] == []


def python_facts(owner, function):
    yield owner
    for place, (name, argument) in enumerate(inspect.signature(function).parameters.items()):
        if argument.kind is argument.VAR_KEYWORD:
            yield f"{owner} takes settings by name"
            continue
        if argument.kind is not argument.POSITIONAL_ONLY:
            yield f"{owner} takes {name} by name"
        if argument.kind is not argument.KEYWORD_ONLY:
            yield f"{owner} takes {name} at {place}"
        if argument.default is not argument.empty:
            yield f"{owner} sets {name} to {argument.default!r}"
        else:
            yield f"{owner} needs {name}"


def test_names_and_arguments():
    public = {name: getattr(latejoin, name) for name in latejoin.__all__}
    for kind, members in MEMBERS.items():
        public |= {f"{kind}.{name}": getattr(public[kind], name) for name in members.split()}
    facts = set(public)
    for name, thing in public.items():
        if inspect.isfunction(thing) or thing is latejoin.Classifier:
            facts.update(python_facts(name, thing))
        elif inspect.isclass(thing) and issubclass(thing, Exception):
            facts.update(f"{name} is caught as {parent.__name__}" for parent in thing.__mro__[1:-2])
    assert_kept("python", facts)


def command_facts(owner, command):
    yield owner
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        if getattr(one, "hidden", False):
            continue
        names = [f"argument {arguments.index(one)}"] if one in arguments else one.opts
        for name in [*names, *one.secondary_opts]:
            bare = getattr(one, "is_flag", False)
            yield f"{owner} takes {name}" + " without a value" * bare
            if one.multiple or one.nargs == -1:
                yield f"{owner} takes {name} many times"
        for choice in getattr(one.type, "choices", ()):
            yield f"{owner} takes {names[0]} {choice}"
        if one.required:
            yield f"{owner} needs {names[0]}"
        elif one.default:
            yield f"{owner} sets {names[0]} to {one.default}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_facts(f"{owner} {name}", inner)


def test_commands_and_flags():
    assert_kept("commands", command_facts("latejoin", typer.main.get_command(app)))


def test_settings_and_their_defaults(cli):
    defaults = json.loads(cli("settings", "--json").out)
    assert_kept("settings", (f"{name} = {json.dumps(value)}" for name, value in defaults.items()))


def attributes(owner, value):
    """Every public attribute that a result leads to, and each column of its tables."""
    yield owner
    if isinstance(value, pd.DataFrame):
        yield from (f"{owner}[{column!r}]" for column in value)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from attributes(f"{owner}[]", item)
    elif dataclasses.is_dataclass(value) and not isinstance(value, latejoin.Bundle):
        for name in dir(value):
            if not name.startswith("_"):
                yield from attributes(f"{owner}.{name}", getattr(value, name))


def test_results():
    results = [
        ("Onboarding", latejoin.onboard(BASE, POOL, "label")),
        ("Personalization", latejoin.personalize(BASE, SITE)),
        ("Audit", latejoin.audit(*PAIR, RECORDS)),
        ("Merge", latejoin.merge(PARENTS)),
        ("Bundle.metrics", latejoin.load(PARENTS[0]).metrics),
        ("Bundle.predict()", latejoin.load(BASE).predict(RECORDS)),
    ]
    assert_kept("results", (fact for result in results for fact in attributes(*result)))


def test_the_exported_model(tmp_path):
    latejoin.export(BASE, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    facts = [f"input {one.name} {one.type}" for one in session.get_inputs()]
    facts += [f"output {at} {one.name} {one.type}" for at, one in enumerate(session.get_outputs())]
    facts += [f"metadata {key}" for key in session.get_modelmeta().custom_metadata_map]
    assert_kept("onnx", facts)


def keys(path, value):
    """Each path into a JSON document, and what kind of value it ends at."""
    yield path
    if isinstance(value, dict):
        anonymous = path.rpartition(".")[2] in KEYED_BY_DATA
        for key, item in value.items():
            yield from keys(f"{path}.{'*' if anonymous else key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)
    elif value is not None:
        yield f"{path} is {({str: 'text', bool: 'true or false'}).get(type(value), 'a number')}"


# The keys of `coordinator run` and `site run` are checked where a deployment runs.
@pytest.mark.parametrize(
    "arguments",
    [
        FEDERATE,
        ("onboard", BASE, POOL, "--label", "label", "--assignments", "sheet.csv"),
        ("rename", FOUND, "new-1=crack", "--drop", "new-2"),
        ("merge", *PARENTS),
        ("predict", BASE, RECORDS),
        ("export", BASE),
        ("personalize", BASE, SITE),
        ("audit", *PAIR, "between.csv", "--max-harm", 1),
        ("evaluate", FOUND, POOL),
        ("inspect", STORED / "personalized.bundle"),
        pytest.param(("demo", "--engine", "inprocess", *SHORT), marks=pytest.mark.slow),
        pytest.param(
            ("reproduce", "--only", "screening", "--seeds", 7, "--workers", 1, *SHORT),
            marks=pytest.mark.slow,
        ),
    ],
    ids=lambda arguments: arguments[0],
)
def test_json_keys(cli, arguments):
    share = np.linspace(0, 7, 500)  # from one class to another, so that some decisions change
    between = {"a": share, "b": 7 - share, "c": 0, "d": 0, "label": "hot"}
    pd.DataFrame(between).to_csv("between.csv", index=False)
    done = cli(*arguments, "--json")
    assert done.status == 0, done.err
    assert_kept(f"json-{arguments[0]}", keys(arguments[0], json.loads(done.out)))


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
