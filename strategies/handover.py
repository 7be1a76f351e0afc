"""Carrying a user's Strategy object to the server's process, on the same machine.

The file is a pickle, so it lives in the engine's private folder and comes from nobody else.
"""

import pickle
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from latejoin_core.errors import InputError

if TYPE_CHECKING:
    from flwr.serverapp.strategy import Strategy


def handed_over(strategy: object, folder: Path) -> str:
    """The run config's `strategy-file`, which is empty if there is no strategy."""
    if strategy is None:
        return ""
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
