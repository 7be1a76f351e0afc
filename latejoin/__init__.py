"""Federate sites on Flower, then let a late site discover new conditions offline.

These names and the `latejoin` command are the whole public interface.
"""

from typing import TYPE_CHECKING

from latejoin_core import __version__
from latejoin_core.errors import (
    BundleError,
    FederationError,
    InputError,
    LatejoinError,
    LatejoinWarning,
)

if TYPE_CHECKING:
    from latejoin._classifier import Classifier
    from latejoin._evaluating import evaluate
    from latejoin._export import export
    from latejoin._features import features
    from latejoin._federating import federate
    from latejoin._joining import onboard
    from latejoin._merging import merge
    from latejoin._monitoring.monitoring import monitor
    from latejoin._personalizing import audit, personalize
    from latejoin._rehearsing.rehearsal import rehearse
    from latejoin._reporting import report
    from latejoin_core.storage.bundle import Bundle, load
    from latejoin_core.tables import table_options
    from onboarding.audit.result import Audit
    from onboarding.discovery.groups import Group
    from onboarding.merging.merging import Merge
    from onboarding.personal.personalization import Personalization
    from onboarding.result import Onboarding
    from onboarding.review.renaming import rename

__all__ = [
    "Audit",
    "Bundle",
    "BundleError",
    "Classifier",
    "FederationError",
    "Group",
    "InputError",
    "LatejoinError",
    "LatejoinWarning",
    "Merge",
    "Onboarding",
    "Personalization",
    "__version__",
    "audit",
    "evaluate",
    "export",
    "features",
    "federate",
    "load",
    "merge",
    "monitor",
    "onboard",
    "personalize",
    "rehearse",
    "rename",
    "report",
    "table_options",
]

# Imported on first use, so that each command pays only for what it runs.
_HOMES = {
    "Audit": "onboarding.audit.result",
    "Bundle": "latejoin_core.storage.bundle",
    "Classifier": "latejoin._classifier",
    "Group": "onboarding.discovery.groups",
    "Merge": "onboarding.merging.merging",
    "Onboarding": "onboarding.result",
    "Personalization": "onboarding.personal.personalization",
    "audit": "latejoin._personalizing",
    "evaluate": "latejoin._evaluating",
    "export": "latejoin._export",
    "features": "latejoin._features",
    "federate": "latejoin._federating",
    "load": "latejoin_core.storage.bundle",
    "merge": "latejoin._merging",
    "monitor": "latejoin._monitoring.monitoring",
    "onboard": "latejoin._joining",
    "personalize": "latejoin._personalizing",
    "rehearse": "latejoin._rehearsing.rehearsal",
    "rename": "onboarding.review.renaming",
    "report": "latejoin._reporting",
    "table_options": "latejoin_core.tables",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    from latejoin._shadowing import explaining_shadows

    if name not in _HOMES:
        raise AttributeError(f"module 'latejoin' has no attribute {name!r}")
    with explaining_shadows():
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
