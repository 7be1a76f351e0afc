"""The demo's late site: a process of its own, which has the demo's folder and no Flower."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from latejoin._cli import console
from latejoin._cli.onboard import summary_of
from latejoin_core.errors import LatejoinError


@dataclass(frozen=True)
class LateSite:
    folder: str
    title: str  # of the data
    synthetic: bool
    label: str
    seed: int

    def outputs(self) -> tuple[Path, Path, Path]:
        """The expanded bundle, the report and the review sheet."""
        folder = Path(self.folder)
        return folder / "site.bundle", folder / "report.html", folder / "review.csv"

    def onboard(self) -> dict[str, object]:
        """As `latejoin onboard`, with accuracy on the test records in the report."""
        import latejoin
        from latejoin._reports.onboarding_page import Files, Trial, write_onboarding
        from latejoin_core.evaluation.scoring import evaluate
        from latejoin_core.tables import read_table, write_csv

        folder, (out, report, sheet) = Path(self.folder), self.outputs()
        base = latejoin.load(folder / "base.bundle")
        result = latejoin.onboard(base, folder / "pool.csv", seed=self.seed)
        test = read_table(folder / "test.csv", label=self.label, features=base.features)
        before, after = evaluate(base, test), evaluate(result.bundle, test)
        trial = Trial(self.title, self.synthetic, before, after)
        write_csv(result.assignments, sheet)
        write_onboarding(result, report, Files(folder / "base.bundle", out, sheet), trial)
        result.bundle.save(out)
        return summary_of(result, out, report, sheet)


if __name__ == "__main__":
    try:
        console.show_json(LateSite(**json.loads(sys.argv[1])).onboard())
    except LatejoinError as error:
        sys.exit(str(error))
