"""Where the pool is recordings: what each new group and each question looks like as a signal."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import welch

from latejoin._reports.figures import MUTED, VERMILION, Picture, picture, shortened
from latejoin._reports.line_figures import draw_lines
from latejoin._reports.waveforms import draw_waveforms
from latejoin_core.errors import InputError
from latejoin_core.recordings.excerpts import Excerpt
from latejoin_core.tables import Table
from onboarding.joining import Onboarding

MOST_GROUPS, MOST_QUESTIONS = 12, 30
SEGMENT = 1024  # samples in each of the periodograms that are averaged
DECIBELS_SHOWN = 100
MARGINS = {"left": 0.08, "right": 0.98, "bottom": 0.22, "top": 0.87, "wspace": 0.3}


@dataclass(frozen=True)
class Signals:
    pictures: dict[str, Picture]  # by title
    usual: str = ""  # the class of the record that the others stand beside, if there is one
    usual_record: str = ""
    problem: str = ""
    has_lines: bool = False


def signals_of(result: Onboarding, pool: Table) -> Signals | None:
    if not pool.excerpts:
        return None
    names, roles = pool.record_names(np.arange(len(pool))), dict[int, list[str]]()
    for group in [*result.undecided, *result.groups][:MOST_GROUPS]:
        roles[names.index(group.typical[0])] = [f"Typical of {group.name}"]
    for number, at in enumerate(result.questions[:MOST_QUESTIONS], 1):
        roles.setdefault(at, []).append(f"Question {number}")
    usual, beside = _usual_record(result)
    try:
        read = pool.excerpts.read(pool.rows[[*roles, *beside]])
    except (InputError, OSError) as error:
        return Signals({}, problem=str(error))
    others = {f"Taken for {shortened(usual, 16)}": each for each in read[len(roles) :]}
    has_lines = bool(pool.excerpts.options.lines)
    pictures = {
        f"{' · '.join(role)}: {names[at]}": picture(
            partial(draw_lines if has_lines else _draw, records={"This record": own, **others}),
            f"The waveform and spectrum of {names[at]}",
            (10, 3.8 if has_lines else 2.1),
        )
        for (at, role), own in zip(roles.items(), read, strict=False)
    }
    return Signals(pictures, usual, "".join(names[at] for at in beside), has_lines=has_lines)


def _usual_record(result: Onboarding) -> tuple[str, list[int]]:
    """The most familiar record of the healthy class, or else of the commonest known one."""
    found, bundle = result.assignments.reset_index(drop=True), result.bundle
    known = {*bundle.classes} - {group.name for group in result.groups} | {bundle.healthy}
    found = found[found.group.isin(known)]
    if found.empty:
        return "", []
    name = bundle.healthy if bundle.healthy in {*found.group} else found.group.mode()[0]
    own = found[found.group == name]
    verified = own[own.label == name]
    return str(name), [int((own if verified.empty else verified).novelty.idxmin())]


def _draw(figure: Figure, records: dict[str, Excerpt]) -> None:
    """Of the channel whose spectrum differs most between the first record and the last."""
    stated = next(iter(records.values())).recipe.rate
    rate = stated or 1
    signals = [record.samples for record in records.values()]
    segment = min(SEGMENT, max(min(each.shape[1] for each in signals) // 2, 8))
    lines = np.fft.rfftfreq(segment, 1 / rate)
    spectra = [welch(each, rate, nperseg=segment)[1] + 1e-300 for each in signals]
    change = np.square(np.sqrt(spectra[0]) - np.sqrt(spectra[-1])).sum(1) / spectra[-1].sum(1)
    channel = int(change.argmax())
    figure.set_layout_engine("none")  # fitting dozens of like figures would take seconds
    *waves, spectrum = figure.subplots(1, len(records) + 1, gridspec_kw=MARGINS)
    draw_waveforms(waves, records, [channel] * len(records))
    for power, colour in zip(spectra, (VERMILION, MUTED), strict=False):
        spectrum.plot(lines[1:], 10 * np.log10(power[channel, 1:]), color=colour, lw=0.8)
    low, high = spectrum.get_ylim()
    spectrum.set(title="Spectrum", ylabel="dB", ylim=(max(low, high - DECIBELS_SHOWN), high))
    spectrum.set_xlabel("Hz" if stated else "Cycles a sample")
    spectrum.margins(x=0)
    spectrum.locator_params(nbins=4)
