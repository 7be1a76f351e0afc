"""Flower's run config: the settings, and beside them where a session reads and writes."""

from collections.abc import Iterator, Mapping
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from latejoin_core.files import explained
from latejoin_core.settings import Declared, Settings, Words, dashed

if TYPE_CHECKING:
    from latejoin_core.storage.bundle import Bundle


class Run(Declared):
    bundle: str = "base.bundle"
    checkpoint: str = ""  # unset: beside the bundle, and removed once the bundle is written
    resume: bool = False
    status: str = ""  # a file for progress events
    metrics: str = ""  # a CSV file that grows by a row each round
    strategy_file: str = ""  # where an engine has left the user's own Strategy object
    sites: Words = ()  # the names to expect

    # Read by simulated sites alone. A deployed site takes all of this from its own operator.
    data: Words = ("welds",)  # a built-in set, or one file for each site
    by: str = ""  # how to share a built-in set, or one file, among the sites
    label: str = "label"
    ignore: Words = ()
    relabel: Words = ()  # SITE:OLD=NEW
    ledgers: str = ""


def checkpoint_beside(bundle: Path) -> Path:
    return bundle.parent / f"{bundle.name}.checkpoint"


def _numbered(path: Path) -> Iterator[Path]:
    """It, and then NAME-2, NAME-3 and so on, with the same suffix."""
    return chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2)))


def bundle_of(run: Run) -> Path:
    """A bundle that the user did not name replaces none, unless its own session is resumed."""
    bundle = Path(run.bundle).resolve()
    if "bundle" in run.model_fields_set:
        return bundle
    return next(
        each
        for each in _numbered(bundle)
        if not each.exists() or (run.resume and checkpoint_beside(each).exists())
    )


def set_aside(checkpoint: Path) -> list[str]:
    """Keep an earlier session's checkpoint from a new one. Returns a warning if there is one."""
    if not checkpoint.exists():
        return []
    kept = next(each for each in _numbered(checkpoint) if not each.exists())
    with explained(kept):
        if sums_beside(checkpoint).exists():
            sums_beside(checkpoint).rename(sums_beside(kept))
        checkpoint.rename(kept)
    return [
        f"An earlier session left {checkpoint.name}, which is now {kept.name}. To continue that "
        "session, give the file its name back and add --resume."
    ]


def sums_beside(checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{checkpoint.name}.sums")


def retire_checkpoint(checkpoint: Path, bundle: "Bundle") -> None:
    """Once the bundle is safe. It stays while a resumed session could mend what an outage cost."""
    if bundle.model.settings.secure or not bundle.doubts:
        checkpoint.unlink(missing_ok=True)


def read_run_config(config: Mapping[str, object]) -> tuple[Run, Settings]:
    ours = {*Run.model_fields, *map(dashed, Run.model_fields)}
    own = {name: value for name, value in config.items() if name in ours}
    rest = {name: value for name, value in config.items() if name not in own}
    return Run.parse(own), Settings.parse(rest)
