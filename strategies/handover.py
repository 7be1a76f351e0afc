"""Carrying a federation to the server's process, on the same machine.

A user's Strategy object goes as a pickle, so its file is private and comes from nobody else.
"""

import pickle
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from latejoin_core.errors import InputError
from latejoin_core.session.federation import Federation
from latejoin_core.session.processes import Supervisor
from latejoin_core.session.run_config import Run

if TYPE_CHECKING:
    from flwr.serverapp.strategy import Strategy


def handed_over(federation: Federation, supervisor: Supervisor) -> Run:
    """The run of a server that this supervisor starts, with its files in the private folder."""
    strategy, folder = federation.strategy, supervisor.scratch
    return Run(
        bundle=str(folder / "base.bundle"),
        checkpoint=str(federation.checkpoint.resolve()) if federation.checkpoint else "",
        resume=federation.resume,
        status=str(supervisor.status),
        strategy_file="" if strategy is None else _strategy_file(strategy, folder),
        sites=tuple(federation.tables),
    )


def _strategy_file(strategy: object, folder: Path) -> str:
    import cloudpickle  # it also takes a class from a script or a notebook

    try:
        pickled = cloudpickle.dumps(strategy)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The strategy cannot be sent to the server's process ({error}). "
            'Use engine="inprocess", which gives the same bundle.'
        ) from None
    path = folder / "strategy.pickle"
    path.write_bytes(pickle.dumps(([str(Path(each).resolve()) for each in sys.path], pickled)))
    return str(path)


def taken_over(path: Path) -> "Strategy":
    import_path, pickled = pickle.loads(path.read_bytes())
    sys.path += [each for each in import_path if each not in sys.path]
    return pickle.loads(pickled)
