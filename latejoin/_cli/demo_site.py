"""The demo's late site: a process of its own, which has the demo's folder and no Flower."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from latejoin._cli import console
from latejoin._cli.onboard import summary_of, trust_of
from latejoin._reports.commands import Files
from latejoin._reports.onboarding_page import Rehearsal, write_onboarding
from latejoin._reports.trust_words import ROUND
from latejoin_core.errors import LatejoinError
from latejoin_core.evaluation.scoring import evaluate
from latejoin_core.files import together
from latejoin_core.storage.bundle import load
from latejoin_core.tables import read_table, write_csv
from onboarding.arrival import read_site
from onboarding.result import Onboarding
from onboarding.review.questions import ANSWER, question_sheet

MOST_ROUNDS = 6


@dataclass(frozen=True)
class LateSite:
    folder: str
    title: str  # of the data
    synthetic: bool
    label: str
    seed: int

    def runs(self) -> tuple[Files, Files]:
        """The files of the run without labels, and of the one with the answers."""
        at = Path(self.folder).joinpath
        seeded = ("--seed", str(self.seed)) if self.seed else ()
        both = Files(at("base.bundle"), at("pool.csv"), options=seeded)
        first = replace(both, out=at("site.bundle"), report=at("report.html"))
        second = replace(both, out=at("answered.bundle"), report=at("answered.html"))
        return (
            replace(first, sheet=at("review.csv"), questions=at("questions.csv")),
            replace(second, answers=(at("answers.csv"),)),
        )

    def onboard(self, truth: list[str]) -> list[object]:
        """As `latejoin onboard` does: with no label, then in rounds until it has enough.

        `truth` is read only to answer the questions. The result is a summary of the first run, one
        of the last, and the trust after each round.
        """
        first, last = self.runs()
        result, sheet = self._run(first)
        assert first.sheet and first.questions
        write_csv(result.assignments, first.sheet)
        write_csv(sheet, first.questions)
        alone, rounds = self._kept(result, first), list[dict[str, object]]()
        while not (rounds and result.enough) and len(rounds) < MOST_ROUNDS:
            asked = result.questions[:ROUND]
            sheet.loc[: len(asked) - 1, ANSWER] = [truth[record] for record in asked]
            write_csv(sheet[sheet[ANSWER] != ""], last.answers[0])
            result, sheet = self._run(last)
            rounds.append(trust_of(result))
        return [alone, self._kept(result, last), rounds]

    def _run(self, files: Files) -> tuple[Onboarding, pd.DataFrame]:
        site = read_site(load(files.base), files.pool, sheets=files.answers)
        result = site.onboard({"seed": self.seed})
        return result, question_sheet(site.as_read, result.evidence, site.answers)

    def _kept(self, result: Onboarding, files: Files) -> dict[str, object]:
        """Write the bundle and its report, with the accuracy on the held-out records."""
        base = load(files.base)
        test = read_table(Path(self.folder, "test.csv"), label=self.label, features=base.features)
        before, after = evaluate(base, test), evaluate(result.bundle, test)
        assert files.report
        with together():
            trial = Rehearsal(self.title, self.synthetic, before, after)
            write_onboarding(result, files.report, files, trial)
            result.bundle.save(files.out)
        figures = {"old": after.old_accuracy, "new": after.new_accuracy}
        return {"base": before.old_accuracy, **figures, "onboarding": summary_of(result, files)}


if __name__ == "__main__":
    try:
        late_site, truth = json.load(sys.stdin)
        console.show_json(LateSite(**late_site).onboard(truth))
    except LatejoinError as error:
        sys.exit(str(error))
