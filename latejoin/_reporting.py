"""`latejoin.report`."""

from latejoin._reports.audit_page import write_audit
from latejoin._reports.onboarding_page import write_onboarding
from latejoin_core.errors import InputError
from latejoin_core.files import PathLike, check_outputs
from onboarding.audit.result import Audit
from onboarding.joining import Onboarding


def report(result: Onboarding | Audit, path: PathLike) -> None:
    """Write what `onboard` or `audit` returned as one HTML file that loads nothing."""
    check_outputs([path], [])
    if isinstance(result, Onboarding):
        write_onboarding(result, path)
    elif isinstance(result, Audit):
        write_audit(result, path)
    else:
        raise InputError(
            f"A report shows the result of onboard or audit, not a {type(result).__name__}."
        )
