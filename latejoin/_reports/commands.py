"""The files of one onboarding, and the commands that carry on from it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from latejoin_core.names import command_line


@dataclass(frozen=True)
class Files:
    """The defaults stand in where a report is written from Python."""

    base: Path = Path("base.bundle")
    pool: Path = Path("pool.csv")
    out: Path = Path("site.bundle")
    report: Path | None = None
    sheet: Path | None = None
    questions: Path | None = None
    answers: tuple[Path, ...] = ()
    share: Path | None = None
    options: tuple[str, ...] = ()  # the other words of the command, which the next run repeats

    @property
    def inputs(self) -> list[Path]:
        return [self.base, self.pool, *self.answers]

    @property
    def outputs(self) -> list[Path | None]:
        return [self.out, self.report, self.sheet, self.questions, self.share]

    def command(self) -> str:
        """This run, without its list of every record."""
        asking = ["--questions", self.questions] if self.questions else []
        answering = [word for path in self.answers for word in ("--answers", path)]
        asking += ["--report", self.report] if self.report else []
        asking += ["--share", self.share] if self.share else []
        return _latejoin(
            "onboard", self.base, self.pool, *self.options, *answering, *asking, "--out", self.out
        )

    @property
    def next_sheet(self) -> Path:
        """The question sheet that this run wrote, or a name for one."""
        unwritten = _numbered(self.answers[-1]) if self.answers else first_sheet(self.pool)
        return self.questions or unwritten

    def asking(self) -> str:
        """This run again, with a question sheet."""
        return replace(self, questions=self.next_sheet).command()

    def answering(self) -> str:
        """The next run, once the question sheet is filled in."""
        sheet = self.next_sheet
        return replace(self, questions=_numbered(sheet), answers=(sheet,)).command()

    def following(self, unnamed: Iterable[str]) -> dict[str, str]:
        commands = {
            "ask": "" if self.questions else self.asking(),
            "answer": self.answering(),
            "sheet": str(self.next_sheet),
            "monitor": _latejoin("monitor", self.out, "records.csv"),
        }
        if name := next(iter(unnamed), None):
            commands["rename"] = _latejoin(
                "rename", self.out, f"{name}=NAME", "--out", "named.bundle"
            )
        return commands


def first_sheet(pool: Path) -> Path:
    """Named after the pool, so that it is not the sheet with another pool's answers."""
    return Path(f"{pool.absolute().stem}-questions.csv")


def _numbered(sheet: Path) -> Path:
    """questions.csv is followed by questions-2.csv, and that by questions-3.csv."""
    found = re.fullmatch(r"(.*)-(\d+)", sheet.stem)
    stem, number = (found[1], int(found[2])) if found else (sheet.stem, 1)
    return sheet.with_stem(f"{stem}-{number + 1}")


def _latejoin(*words: object) -> str:
    return command_line(["latejoin", *words])
