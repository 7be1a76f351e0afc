"""The first release's bundles and checkpoints, restated in today's form.

A manifest refers to each array by name, so only its JSON changes. No other module knows format 1.
"""

from typing import Any

Facts = dict[str, Any]


def upgraded(kind: str, facts: Facts) -> Facts:
    model = facts["model"]
    if kind == "checkpoint":
        kept = {name: facts[name] for name in ("requested", "finished")}
        return kept | {"state": _fitted(model), "log": facts["minutes"]}
    by_centres = model["settings"]["method"] == "adaptive" and model["gaussians"]
    roles = {
        "classifier_kind": "centres" if model["decider"] == "gaussians" else "network",
        "screen_kind": "centres" if by_centres else "experts",
    }
    return {"model": _fitted(model) | roles, "history": facts["history"]}


def _fitted(model: Facts) -> Facts:
    parts = {
        **{name: model[name] for name in ("network", "experts", "prototypes", "held_out")},
        "thresholds": model["familiar_scores"],
        "fisher": model["fisher"] and {"diagonal": model["fisher"]},
        "centres": model["gaussians"] and _centres(model["gaussians"]),
    }
    schema = {name: model[name] for name in ("settings", "features", "classes", "counts", "scaler")}
    return schema | {"parts": {"named": {kind: part for kind, part in parts.items() if part}}}


def _centres(gaussians: Facts) -> Facts:
    spaces = [
        space | {"moments": _renamed(space["moments"], "freedom", "degrees_of_freedom")}
        for space in gaussians["spaces"]
    ]
    return _renamed(gaussians, "sharpness", "inverse_temperature") | {"spaces": spaces}


def _renamed(facts: Facts, old: str, new: str) -> Facts:
    return {new if name == old else name: value for name, value in facts.items()}
