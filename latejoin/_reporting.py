"""`latejoin.report`."""

from pathlib import Path

from latejoin._monitoring.monitoring import Monitoring
from latejoin._reports.audit_page import write_audit
from latejoin._reports.federation_page import write_federation
from latejoin._reports.onboarding_page import write_onboarding
from latejoin._reports.trend_page import write_trend
from latejoin._reports.trend_tables import asking_about
from latejoin_core.errors import InputError
from latejoin_core.files import PathLike, check_outputs
from latejoin_core.storage.bundle import Bundle
from onboarding.audit.result import Audit
from onboarding.result import Onboarding


def report(result: Bundle | Onboarding | Audit | Monitoring, path: PathLike) -> None:
    """Write what `federate`, `onboard`, `audit` or `monitor` returned as one HTML file."""
    check_outputs([path], [])
    if isinstance(result, Onboarding):
        write_onboarding(result, path)
    elif isinstance(result, Audit):
        write_audit(result, path)
    elif isinstance(result, Monitoring):
        write_trend(result, path, asking_about(Path("site.bundle"), Path("records.csv")))
    elif isinstance(result, Bundle):
        write_federation(result, path)
    else:
        raise InputError(
            "A report shows the result of federate, onboard, audit or monitor, not a "
            f"{type(result).__name__}."
        )
