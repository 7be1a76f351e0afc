"""Carrying a federation to other processes that the same user starts.

A user's Strategy object and mods go as pickles, so their files are private and come from nobody
else.
"""

import pickle
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from latejoin_core.errors import InputError
from latejoin_core.session.federation import Federation
from latejoin_core.session.processes import Supervisor
from latejoin_core.session.run_config import Run


@dataclass(frozen=True)
class Parcel:
    """A user's object, with the folders that its modules are imported from."""

    import_path: tuple[str, ...]
    pickled: bytes

    @classmethod
    def of(cls, contents: object, name: str) -> "Parcel":
        import cloudpickle  # it also takes a class from a script or a notebook

        try:
            pickled = cloudpickle.dumps(contents)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"The {name} cannot be sent to another process ({error}). "
                'Use engine="inprocess", which gives the same bundle.'
            ) from None
        return cls(tuple(str(Path(each).resolve()) for each in sys.path), pickled)

    @cached_property
    def contents(self) -> Any:
        sys.path += [each for each in self.import_path if each not in sys.path]
        return pickle.loads(self.pickled)

    def save(self, path: Path) -> str:
        path.write_bytes(pickle.dumps(self))
        return str(path)


def taken_over(path: Path) -> Parcel:
    return pickle.loads(path.read_bytes())


def handed_over(federation: Federation, supervisor: Supervisor) -> Run:
    """The run of a server that this supervisor starts, with its files in the private folder."""
    folder = supervisor.scratch
    strategy_file = ""
    if federation.strategy is not None:
        strategy_file = Parcel.of(federation.strategy, "strategy").save(folder / "strategy.pickle")
    return Run(
        bundle=str(folder / "base.bundle"),
        checkpoint=str(federation.checkpoint.resolve()) if federation.checkpoint else "",
        resume=federation.resume,
        status=str(supervisor.status),
        strategy_file=strategy_file,
        sites=tuple(federation.tables),
    )
