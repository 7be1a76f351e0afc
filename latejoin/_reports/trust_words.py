"""How far an onboarding can be trusted, in the words that the terminal and the report share."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onboarding.result import Onboarding

ROUND = 5  # answers: each costs an inspection


@dataclass(frozen=True)
class TrustWords:
    agreement: str  # how many guesses the answers confirmed
    interval: tuple[float, float] | None  # None also where labels leave nothing to estimate
    estimate: str
    verdict: str

    @classmethod
    def of(cls, result: "Onboarding") -> "TrustWords":
        agreement, answers = result.trust.agreement, result.trust.answers
        if not answers:
            return cls("", None, "No answer has checked these guesses yet.", "")
        tally = f"{agreement.right:,} of {agreement.guesses:,}"
        guessed = f"Before it saw these labels, the model named {tally} records rightly."
        if agreement.on_sheets:
            guessed = f"The answers confirmed {tally} guesses."
        if not result.questions:
            return cls(
                guessed,
                None,
                "Every record has a label, so this pool cannot show how accurate the new model is.",
                "Nothing is left to ask.",
            )
        estimate = "That is too few answers to estimate the accuracy."
        if result.accuracy:
            estimate = (
                f"The model names {span(result.accuracy)} of this pool rightly (a 90% interval). "
                "That holds for this pool's conditions and period only."
            )
        enough = f"{answers:,} answers are enough: more are unlikely to pay."
        return cls(guessed, result.accuracy, estimate, enough if result.enough else "")


def span(interval: tuple[float, float]) -> str:
    """Rounded outward, so that it never claims more than the interval does."""
    low, high = (round(100 * end, 6) for end in interval)
    return f"{math.floor(low)}% to {math.ceil(high)}%"
