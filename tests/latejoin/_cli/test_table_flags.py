from pathlib import Path

import pandas as pd
import typer
from typer.testing import CliRunner

from latejoin._cli.table_flags import with_table_flags
from latejoin_core.tables import read_table


def test_a_choice_holds_for_every_file_or_for_one(tmp_path):
    (tmp_path / "a.csv").write_text("Größe\n1\n", "cp850")
    (tmp_path / "b.csv").write_text("aşınma\n1\n", "cp1254")
    with pd.ExcelWriter(tmp_path / "c.xlsx") as book:
        for month in ("March", "April"):
            pd.DataFrame({month: [1]}).to_excel(book, sheet_name=month, index=False)
    app, found = typer.Typer(), []

    @app.command()
    @with_table_flags
    def read(tables: list[Path]) -> None:
        found.extend(read_table(table).features[0] for table in tables)

    flags = ["--encoding", "cp850", "--encoding", "b.csv=cp1254", "--sheet", "2"]
    CliRunner().invoke(app, [*map(str, sorted(tmp_path.iterdir())), *flags], catch_exceptions=False)
    assert found == ["Größe", "aşınma", "April"]
    assert read_table(tmp_path / "a.csv").features != ("Größe",)
    misspelt = CliRunner().invoke(app, [str(tmp_path / "c.xlsx"), *flags, "--sheet", "c.xlsx=1"])
    assert misspelt.stderr.count("warning") == 1
    assert "--encoding names 'b.csv', which is none of" in misspelt.stderr
