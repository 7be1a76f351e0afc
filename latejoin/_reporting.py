"""`latejoin.report`."""

from latejoin._reports.audit_page import write_audit
from latejoin._reports.federation_page import write_federation
from latejoin._reports.onboarding_page import write_onboarding
from latejoin_core.errors import InputError
from latejoin_core.files import PathLike, check_outputs
from latejoin_core.storage.bundle import Bundle
from onboarding.audit.result import Audit
from onboarding.joining import Onboarding


def report(result: Bundle | Onboarding | Audit, path: PathLike) -> None:
    """Write what `federate`, `onboard` or `audit` returned as one HTML file that loads nothing."""
    check_outputs([path], [])
    if isinstance(result, Onboarding):
        write_onboarding(result, path)
    elif isinstance(result, Audit):
        write_audit(result, path)
    elif isinstance(result, Bundle):
        write_federation(result, path)
    else:
        raise InputError(
            "A report shows the result of federate, onboard or audit, not a "
            f"{type(result).__name__}."
        )
