"""Flower's client mods, around a site's answers."""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial, reduce

from flwr.app import ArrayRecord, Context, Message, RecordDict
from flwr.clientapp.mod import LocalDpMod, adaptiveclipping_mod, fixedclipping_mod
from flwr.clientapp.typing import ClientAppCallable, Mod

from latejoin_core.errors import InputError
from latejoin_core.session.schedule import rounds_by_phase
from latejoin_core.settings import Settings
from strategies import wire
from strategies.handover import Parcel


def around(mods: Sequence[Mod], answer: ClientAppCallable) -> ClientAppCallable:
    """The first mod is the outermost, as in Flower."""

    def wrapped(inner: ClientAppCallable, mod: Mod) -> ClientAppCallable:
        mod = partial(_on_weights, mod) if _wants_weights_alone(mod) else mod
        return lambda message, context: mod(message, context, inner)

    return reduce(wrapped, reversed(mods), answer)


@dataclass(frozen=True)
class CarriedMods:
    """All of a user's mods as one. They are unpacked in the process that answers."""

    parcel: Parcel

    def __call__(self, message: Message, context: Context, answer: ClientAppCallable) -> Message:
        return around(self.parcel.contents, answer)(message, context)


def _wants_weights_alone(mod: Mod) -> bool:
    return isinstance(mod, LocalDpMod) or mod is fixedclipping_mod


def _on_weights(mod: Mod, message: Message, context: Context, inner: ClientAppCallable) -> Message:
    """The mod is shown the weights that the site trained, before and after, and nothing else."""
    reply = inner(message, context)
    if message.metadata.message_type != wire.TRAIN or reply.has_error():
        return reply
    before = message.content.array_records[wire.ARRAYS]
    trained = ArrayRecord({name: before[name] for name in reply.content[wire.ARRAYS]})
    shown = copy(message)
    shown.content = RecordDict({wire.ARRAYS: trained, wire.CONFIG: message.content[wire.CONFIG]})

    def important(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO

    logger = logging.getLogger("flwr")
    logger.addFilter(important)
    try:
        return mod(shown, context, lambda message, context: reply)
    finally:
        logger.removeFilter(important)


def check_mods(mods: Sequence[Mod], settings: Settings) -> None:
    for mod in mods:
        name = getattr(mod, "__name__", type(mod).__name__)
        if not callable(mod) or isinstance(mod, type):
            problem = "is no mod. Give a function, or an object such as LocalDpMod(…)"
        elif mod is adaptiveclipping_mod:
            problem = "cannot steer its clipping norm here. Use fixedclipping_mod"
        elif _wants_weights_alone(mod) and settings.secure:
            problem = "needs a site's weights, and a secure session masks them. Switch secure off"
        elif _wants_weights_alone(mod) and settings.statistics_only:
            problem = "acts on the training rounds alone. Switch statistics-only off"
        elif isinstance(mod, LocalDpMod) and not (mod.epsilon > 0 and 0 < mod.delta < 1):
            problem = "needs an epsilon above 0, and a delta between 0 and 1"
        else:
            continue
        raise InputError(f"{name} {problem}.")


def uncovered(mods: Sequence[Mod], settings: Settings) -> list[str]:
    """Warnings of what a mod's noise leaves as it is."""
    rounds = rounds_by_phase(settings)
    updates = rounds.get("base", 0) + rounds.get("experts", 0)
    return [
        f"LocalDpMod's ε of {mod.epsilon:g} is for each one of a site's {updates} updates of the "
        "network and the experts, so the bundle has no ε. The noise does not cover names, counts, "
        "feature means and deviations, scores, losses and confusions, nor `moments`, `prototypes` "
        "and `fisher`, which can be withheld."
        for mod in mods
        if isinstance(mod, LocalDpMod)
    ]
