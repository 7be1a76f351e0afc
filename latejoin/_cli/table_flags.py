"""`--encoding` and `--sheet`, the same on every command that reads tables."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

_FLAGS = {
    "encoding": "The encoding of text files, such as cp1250. Default: detected.",
    "sheet": "A workbook's sheet, by name or number. Default: the one that holds the table.",
}


def with_table_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command with both flags, whose choices then hold for all the tables that it reads."""

    @functools.wraps(command)
    def flagged(**arguments: Any) -> None:
        from latejoin_core.tables import table_options

        given = {name: arguments.pop(f"table_{name}") or () for name in _FLAGS}
        choices = {name: dict(map(_for_file, values)) for name, values in given.items()}
        with table_options(**choices):
            command(**arguments)

    signature = inspect.signature(command)
    parameters = [*signature.parameters.values(), *map(_parameter, _FLAGS)]
    flagged.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    flagged.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flagged


def _for_file(value: str) -> tuple[str, str]:
    file, _, choice = value.rpartition("=")
    return file, choice


def _parameter(name: str) -> inspect.Parameter:
    text = f"{_FLAGS[name]} `FILE=NAME` chooses for one file. Repeatable."
    option = typer.Option(f"--{name}", metavar="NAME", help=text)
    return inspect.Parameter(
        f"table_{name}",
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[list[str] | None, option],
    )
