"""Which reader takes which file."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from latejoin_core.recordings import arrays
from latejoin_core.recordings.columns import UFF_SUFFIXES, Recording, Source
from latejoin_core.recordings.folders import SUFFIX, File
from latejoin_core.recordings.options import Options
from latejoin_core.recordings.text import read_text
from latejoin_core.recordings.uff import read_uff
from latejoin_core.recordings.wav import read_wav

READERS: dict[str, Callable[[Source], Recording]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".lvm", ".csv.gz", ".txt.gz"), read_text),
    ".wav": read_wav,
    **dict.fromkeys((".npy", ".npz"), arrays.read_numpy),
    ".mat": arrays.read_matlab,
    **dict.fromkeys((".h5", ".hdf5"), arrays.read_hdf5),
    ".tdms": arrays.read_tdms,
    **dict.fromkeys(UFF_SUFFIXES, read_uff),
}
_UNIVERSAL_FILE = re.compile(rb"\s*^    -1 *\r?\n +(58|15|18|151|164|1858|2411)[b\s]", re.MULTILINE)


def is_recording(file: File) -> bool:
    name = file.path.name.lower()
    return name.endswith(tuple(READERS)) or not re.search(f"{SUFFIX}$", name)


@contextmanager
def opened(file: File, options: Options) -> Iterator[Recording]:
    """A file with no known suffix is taken for text."""
    suffix = next((one for one in READERS if file.path.name.lower().endswith(one)), ".txt")
    chosen = options.channels or (options.recipe.channels if options.recipe else ())
    wanted = 1 if chosen in (("1",), ("channel 1",)) else 2 * bool(chosen)
    with file.open() as stream, ExitStack() as held:
        is_universal = _UNIVERSAL_FILE.match(stream.peek(200))
        read = read_uff if is_universal else READERS[suffix]
        yield read(Source(stream, str(file.path), options.encoding, wanted, held, file.location))
