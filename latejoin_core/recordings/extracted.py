"""The features of some recordings, and an account of how they were read."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from latejoin_core.names import listing, printable, quoted
from latejoin_core.recordings.channels import EMPTY, PLAINLY_NO_SENSOR, with_reasons
from latejoin_core.recordings.fault_lines import AMPLE_TURNS
from latejoin_core.recordings.folders import label_of
from latejoin_core.recordings.options import LABEL_SOURCES, Options
from latejoin_core.recordings.records import Records
from latejoin_core.recordings.resampling import serves

_MOST_REMARKS = 20
_NOT_CHOSEN = "not chosen"


@dataclass(frozen=True)
class Extracted:
    files: dict[PurePosixPath, Records]
    options: Options
    problems: list[str]  # warnings about the files that were left out

    @property
    def features(self) -> pd.DataFrame:
        rows = [one.rows for one in self.files.values()]
        values = np.concatenate([one.values for one in rows])
        return pd.DataFrame(values, columns=rows[0].features, copy=False)

    @cached_property
    def labels(self) -> list[str]:
        """Each file's, or "" if it has none."""
        source = self.options.label_from
        return [label_of(path, source) if source else "" for path in self.files]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The columns `file`, `label` if any file has one, and the features."""
        frame = self.features
        counts = [len(one.rows.values) for one in self.files.values()]
        frame.insert(0, "file", np.repeat([*map(str, self.files)], counts))
        if any(self.labels):
            frame.insert(1, "label", np.repeat(self.labels, counts))
        return frame

    @cached_property
    def account(self) -> dict[str, Any]:
        """What was read, under the keys of `latejoin features --json`."""
        read = self.files.values()
        recipe, timings = next(iter(read)).recipe, [one.timing for one in read]
        sources = dict.fromkeys(one.rate_from or "--rate" for one in timings)
        rate_from = "--rate" if self.options.rate else " or ".join([*sources][:3])
        unused = {name: one.reasons[name] or _NOT_CHOSEN for one in read for name in one.unused}
        windows = {one.recipe.window for one in read}
        return {
            "channels": list(dict.fromkeys(name for one in read for name in one.recipe.channels)),
            "window": recipe.window if len(windows) == 1 else None,
            "rate": recipe.rate if len({one.recipe.rate for one in read}) == 1 else None,
            "rate_from": rate_from if recipe.rate else None,
            "recorded_rates": sorted({one.own_rate for one in read if one.own_rate}),
            "speed": self._speeds(),
            "clock": next(filter(None, (one.clock for one in timings)), None),
            "gaps": sum(len(one.gaps) for one in timings),
            "left_out": {
                name: why
                for name, why in unused.items()
                if why != EMPTY or not name.startswith("column ")
            },
            "label_from": self.options.label_from if any(self.labels) else None,
        }

    @property
    def sentences(self) -> list[str]:
        """The account for a person."""
        account, unknown = self.account, "unknown. Give it with --rate"
        rates = account["recorded_rates"]
        rate = f"{_from_to(rates, '.8g')} Hz, from {account['rate_from']}" if rates else ""
        if account["rate"] and rates != [account["rate"]]:
            rate += f", resampled to {account['rate']:.8g} Hz"
        speeds = [f"{_from_to(own, ',.0f')} rpm {how}" for how, own in account["speed"].items()]
        clock = account["clock"] and quoted(account["clock"])
        labels = listing(sorted({*self.labels} - {""}))
        labels += f", from {LABEL_SOURCES[account['label_from']]}" if account["label_from"] else ""
        return [
            f"Channels: {listing(account['channels'], 12)}.",
            f"Rate: {rate or unknown}.",
            *([f"Speed: {', and '.join(speeds)}."] if speeds else []),
            f"Clock: {clock or 'no column of times'}.",
            f"Left out: {with_reasons(account['left_out']) or 'no column'}.",
            f"Labels: {labels}.",
        ]

    def warnings(self, labelled: bool = True) -> list[str]:
        """Those about the labels only if they are used."""
        remarks = [
            f"{printable(str(path))}: {remark}"
            for path, records in self.files.items()
            for remark in records.warnings
        ]
        if (more := len(remarks) - _MOST_REMARKS) > 0:
            remarks[_MOST_REMARKS:] = [f"and {more:,} more remarks on files that were read."]
        return [*self.problems, *self._doubts(labelled), *self._about_rates(), *remarks]

    def _speeds(self) -> dict[str, list[float]]:
        """The lowest and the highest, as stated and as found."""
        each = [one.rows.speeds for one in self.files.values() if one.rows.speeds is not None]
        if not each:
            return {}
        both = zip(("stated", "found"), np.concatenate(each).T, strict=True)
        known = {how: speeds[np.isfinite(speeds)] for how, speeds in both}
        return {how: [own.min(), own.max()] for how, own in known.items() if len(own)}

    def _about_rates(self) -> list[str]:
        """Resampling that the user did not ask for, or that cannot give what is asked."""
        rate = self.account["rate"]
        own = {str(path): one.own_rate for path, one in self.files.items() if one.own_rate}
        if not rate or self.options.lines:
            return []
        if slow := {path: own[path] for path in own if not serves(own[path], rate)}:
            return [
                f"the rate of {listing(slow)} is below {rate:g} Hz, so their highest bands are "
                f"empty, which a model takes for a sign. Prefer --resample {min(slow.values()):g}."
            ]
        changed = {path: own[path] for path in own if own[path] != rate}
        if changed and not self.options.resample:
            rates = _from_to(list(changed.values()), ".8g")
            return [f"resampled from {rates} Hz to {rate:.8g} Hz: {listing(changed, 3)}."]
        return []

    def _doubts(self, labelled: bool) -> list[str]:
        """About what was decided without the user."""
        doubts, options, left_out = [], self.options, self.account["left_out"]
        # A bundle's channel 1 may be another file's channel 2, which no name would show.
        surprises = {
            name: why
            for name, why in left_out.items()
            if why not in PLAINLY_NO_SENSOR
            and (not options.recipe or (why == _NOT_CHOSEN and name.startswith("channel ")))
        }
        if surprises and not options.channels:
            doubts.append(
                f"not used as channels: {with_reasons(surprises)}. Choose others with --channels."
            )
        if (turns := min(one.rows.turns for one in self.files.values())) < AMPLE_TURNS - 0.5:
            doubts.append(
                f"a record holds only {turns:.0f} turns of the shaft. With fewer than "
                f"{AMPLE_TURNS}, lines are wide and faults are often missed. Raise --window."
            )
        folders = {path.parent for path in self.files if path.parent.name}
        if labelled and options.label_from == "folder" and len({one.parent for one in folders}) > 1:
            deepest = max(sorted(folders), key=lambda folder: len(folder.parts))
            doubts.append(
                f"the folders are nested, and {quoted(str(deepest))} gives the label "
                f"{quoted(deepest.name)}. Choose the level with --label-from: 1 is the outermost."
            )
        return doubts


def _from_to(values: list[float], form: str) -> str:
    return " to ".join(dict.fromkeys(format(end, form) for end in (min(values), max(values))))
