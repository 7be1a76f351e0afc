"""A file that the user did not name is never overwritten."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from latejoin_core.errors import InputError
from latejoin_core.names import command_line


def sparing_unnamed_files(command: Callable[..., None]) -> Callable[..., None]:
    """Refuse a default `--out` that exists. `--resume` names the session whose bundle that is."""

    @wraps(command)
    def guarded(**given: Any) -> None:
        source = click.get_current_context().get_parameter_source("out")
        out = given.get("out")
        is_default = source is click.core.ParameterSource.DEFAULT and isinstance(out, Path)
        if is_default and out and out.is_file() and not given.get("resume"):
            raise InputError(
                f"{out} is already there, and was left as it is. Give --out another name, or "
                f"`{command_line(['--out', out])}` to replace it."
            )
        command(**given)

    return guarded
