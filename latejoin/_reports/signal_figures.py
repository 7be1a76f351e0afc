"""Where the pool is recordings: what each new group and each question looks like as a signal."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import welch

from latejoin._reports.figures import MUTED, VERMILION, Picture, picture, shortened
from latejoin_core.errors import InputError
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.tables import Table
from onboarding.joining import Onboarding

MOST_GROUPS, MOST_QUESTIONS = 12, 30
MOST_POINTS = 600  # of a waveform: about one for each pixel
SEGMENT = 1024  # samples in each of the periodograms that are averaged
DECIBELS_SHOWN = 100
FLAT = 0.1  # of the common scale: a smaller waveform would look like a dead sensor
MARGINS = {"left": 0.08, "right": 0.98, "bottom": 0.22, "top": 0.87, "wspace": 0.3}


@dataclass(frozen=True)
class Signals:
    pictures: dict[str, Picture]  # by title
    usual: str = ""  # the class of the record that the others stand beside, if there is one
    usual_record: str = ""
    problem: str = ""


def signals_of(result: Onboarding, pool: Table) -> Signals | None:
    if not (pool.excerpts and (recipe := pool.excerpts.options.recipe)):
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
    pictures = {
        f"{' · '.join(role)}: {names[at]}": picture(
            partial(_draw, records={"This record": samples, **others}, recipe=recipe),
            f"The waveform and spectrum of {names[at]}",
            (10, 2.1),
        )
        for (at, role), samples in zip(roles.items(), read, strict=False)
    }
    return Signals(pictures, usual, "".join(names[at] for at in beside))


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


def _draw(figure: Figure, records: dict[str, np.ndarray], recipe: Extraction) -> None:
    """Of the channel whose spectrum differs most between the first record and the last."""
    rate = recipe.rate or 1
    segment = min(SEGMENT, max(min(each.shape[1] for each in records.values()) // 2, 8))
    lines = np.fft.rfftfreq(segment, 1 / rate)
    spectra = [welch(each, rate, nperseg=segment)[1] + 1e-300 for each in records.values()]
    change = np.square(np.sqrt(spectra[0]) - np.sqrt(spectra[-1])).sum(1) / spectra[-1].sum(1)
    channel = int(change.argmax())
    figure.set_layout_engine("none")  # fitting dozens of like figures would take seconds
    *waves, spectrum = figure.subplots(1, len(records) + 1, gridspec_kw=MARGINS)
    for axes, (title, samples), power, colour in zip(
        waves, records.items(), spectra, (VERMILION, MUTED), strict=False
    ):
        _waveform(axes, samples[channel], rate, colour)
        axes.set(title=title, xlabel="Seconds" if recipe.rate else "Samples")
        spectrum.plot(lines[1:], 10 * np.log10(power[channel, 1:]), color=colour, lw=0.8)
    limits = [axes.get_ylim() for axes in waves]
    for axes, own in zip(waves, limits, strict=True):
        if np.ptp(own) > FLAT * np.ptp(limits):
            axes.set_ylim(np.min(limits), np.max(limits))
        else:
            axes.set_title(f"{axes.get_title('left')}, magnified")
    waves[0].set_ylabel(shortened(recipe.channels[channel], 16))
    low, high = spectrum.get_ylim()
    spectrum.set(title="Spectrum", ylabel="dB", ylim=(max(low, high - DECIBELS_SHOWN), high))
    spectrum.set_xlabel("Hz" if recipe.rate else "Cycles a sample")
    for axes in figure.axes:
        axes.margins(x=0)
        axes.locator_params(nbins=4)


def _waveform(axes: Axes, samples: np.ndarray, rate: float, colour: str) -> None:
    """A long one is drawn by the extremes of each short stretch, so that no impact is lost."""
    starts = np.arange(0, len(samples), len(samples) // MOST_POINTS + 1)
    extremes = [pick.reduceat(samples, starts) for pick in (np.minimum, np.maximum)]
    axes.plot(np.repeat(starts / rate, 2), np.ravel(extremes, order="F"), color=colour, lw=0.6)
