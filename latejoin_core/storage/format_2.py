"""Bundles of release 0.2.0, restated in today's form. No other module reads their histories.

They told their doubts, lost sensors and fit to a site only in the details of their changes.
"""

from typing import Any

Facts = dict[str, Any]


def upgraded(kind: str, facts: Facts) -> Facts:
    if kind != "bundle":
        return facts
    doubts: dict[str, bool] = {}
    without, fit = [], None
    for change in facts["history"]["changes"]:
        action, details = change["action"], change["details"]
        if action in ("merge", "share"):  # it restates the doubts of its parents
            doubts = {}
        if details.get("settles"):
            doubts = {text: of_site for text, of_site in doubts.items() if not of_site}
        doubts |= dict.fromkeys(details.get("doubts", ()), action == "onboard")
        without += details.get("without", [])
        if action in ("merge", "share", "retract"):
            fit = None
        elif details.get("aligned") or action == "personalize":
            personalized = action == "personalize"
            labelled = personalized or bool(details.get("settles") or (fit and fit["labelled"]))
            fit = {"labelled": labelled, "recipe": details if personalized else None}
    typed = {
        "doubts": [{"text": text, "of_site": of_site} for text, of_site in doubts.items()],
        "without": list(dict.fromkeys(without)),
        "former_fit": fit,
    }
    return facts | {"history": facts["history"] | typed}
