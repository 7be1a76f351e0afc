"""The demo's late site: a process of its own, which has the demo's folder and no Flower."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from latejoin._cli import console
from latejoin._cli.onboard import summary_of
from latejoin._reports.commands import Files
from latejoin_core.errors import LatejoinError
from latejoin_core.files import together

ANSWERS = 20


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

    def onboard(self, truth: list[str]) -> list[dict[str, Any]]:
        """Twice, as `latejoin onboard` does. `truth` is read only to answer the questions."""
        from latejoin._reports.onboarding_page import Trial, write_onboarding
        from latejoin_core.evaluation.scoring import evaluate
        from latejoin_core.storage.bundle import load
        from latejoin_core.tables import read_table, write_csv
        from onboarding.arrival import read_site
        from onboarding.review.questions import ANSWER, question_sheet

        runs, summaries = self.runs(), []
        base, tested = load(runs[0].base), Path(self.folder) / "test.csv"
        test = read_table(tested, label=self.label, features=base.features)
        for files in runs:
            site = read_site(base, files.pool, sheets=files.answers)
            result = site.onboard({"seed": self.seed})
            before, after = evaluate(base, test), evaluate(result.bundle, test)
            with together():
                if files.questions and files.sheet:
                    write_csv(result.assignments, files.sheet)
                    sheet = question_sheet(site.as_read, result._evidence, site.answers)
                    write_csv(sheet, files.questions)
                    answers = np.array(truth)[result.questions[:ANSWERS]]
                    write_csv(sheet[:ANSWERS].assign(**{ANSWER: answers}), runs[1].answers[0])
                assert files.report
                trial = Trial(self.title, self.synthetic, before, after)
                write_onboarding(result, files.report, files, trial)
                result.bundle.save(files.out)
            figures = {"old": after.old_accuracy, "new": after.new_accuracy}
            summaries.append(
                {"base": before.old_accuracy, **figures, "onboarding": summary_of(result, files)}
            )
        return summaries


if __name__ == "__main__":
    try:
        late_site, truth = json.load(sys.stdin)
        console.show_json(LateSite(**late_site).onboard(truth))
    except LatejoinError as error:
        sys.exit(str(error))
