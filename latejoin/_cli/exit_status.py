"""How a command ends. Status 1 is a finding, such as an alarm, so no failure may give it."""

import mmap
import sys
import traceback
from collections.abc import Callable
from functools import partial

from latejoin._cli import console
from latejoin._shadowing import explaining_shadows
from latejoin_core.errors import LatejoinError
from latejoin_core.packages import explaining_absence

UNEXPECTED = 4
_ROOM_TO_START = 384 * 2**20  # with less, OpenBLAS would end the process itself, with status 1


def status_of(command: Callable[[], object]) -> int | str | None:
    try:
        with explaining_shadows(), explaining_absence(), console.tolerant_streams():
            mmap.mmap(-1, _ROOM_TO_START).close()
            command()
    except SystemExit as ending:
        # Typer gives a closed pipe status 1, though its reader only has all that it wants.
        if isinstance(ending.__context__, BrokenPipeError):
            console.mute(sys.__stdout__ or sys.stdout)
            return 0
        return ending.code
    except LatejoinError as error:
        _tell(partial(console.fail, str(error)))
        return error.exit_status
    except Exception:
        _tell(traceback.print_exc)
        return UNEXPECTED
    return 0


def _tell(write: Callable[[], None]) -> None:
    try:
        write()
    except Exception:  # the disk may be full, or the memory
        console.mute(sys.stderr)
