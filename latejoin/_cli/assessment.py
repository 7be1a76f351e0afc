"""How good a federation's model is, for `federate`, `coordinator` and `inspect`."""

from latejoin._cli import console
from latejoin_core.evaluation.estimates import HEADER, Estimates
from latejoin_core.storage.bundle import Bundle


def show_assessment(bundle: Bundle) -> None:
    estimates = Estimates(bundle)
    console.say()
    if estimates.held_out:
        console.show_table(("Accuracy at", *HEADER), [*estimates.shown_sites, estimates.overall])
        console.say()
        console.show_table(("Accuracy on", *HEADER), estimates.by_class)
        console.say()
    for note in estimates.notes:
        console.say(note)
    console.say()
