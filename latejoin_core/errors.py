"""Expected failures. Each message names the cause and the remedy."""

import warnings
from collections.abc import Iterable


class LatejoinError(Exception):
    """A failure that the command line reports as one message, with no traceback."""

    exit_status = 2


class InputError(LatejoinError, ValueError):
    """A table, setting or argument cannot be used as given."""


class BundleError(InputError):
    """A bundle or checkpoint is damaged, foreign or too new."""


class FederationError(LatejoinError):
    """The federated session could not finish."""

    exit_status = 3


class LatejoinWarning(UserWarning):
    """Something that did not stop the work, but that its user should know."""


def warn(messages: Iterable[str]) -> None:
    """Warn the caller of the public function that calls this."""
    for message in messages:
        warnings.warn(message, LatejoinWarning, stacklevel=3)
