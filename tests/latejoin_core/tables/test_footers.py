import numpy as np
import pandas as pd
import pytest

from latejoin_core.tables import read_table, write_csv

VALUES = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (30, 3)).round(2), columns=list("abc"))


def read(tmp_path, values, footer):
    rows = pd.concat([values.rename("W-{}".format), pd.DataFrame(footer).T])
    rows.to_csv(tmp_path / "a.csv", index_label="part")
    return read_table(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "footer",
    [
        {"Średnia": VALUES.mean()},
        {"Keskiarvo": VALUES.mean().round(2)},
        {"": VALUES.mean().round(1)},
        {"Toplam": VALUES.sum(), "Ortalama": VALUES.mean()},
        {"Среднее": VALUES.mean().round(3), "Итого": VALUES.sum()},
        {"最小": VALUES.min(), "평균": VALUES.mean().round(2), "Odchylenie": VALUES.std().round(2)},
    ],
    ids=lambda footer: ascii(" ".join(footer)),
)
def test_a_mean_is_told_by_its_arithmetic(tmp_path, footer):
    table = read(tmp_path, VALUES, footer)
    assert len(table) == 30
    assert "footer" in table.warnings[0]


def test_a_record_that_may_equal_the_mean_by_chance_stays(tmp_path):
    coarse = (VALUES / 5).round()
    assert len(read(tmp_path, coarse, {"W-30": coarse.mean().round()})) == 31
    assert len(read(tmp_path, VALUES, {"W-30": VALUES.mean().round(2) + np.array([0, 0, 1])})) == 31


@pytest.mark.parametrize(
    ("caption", "row"),
    [
        ("Subtotal", VALUES[:10].sum()),
        ("Shift 1 total", VALUES[:10].sum()),
        ("Ara toplam", VALUES[:10].sum()),
        ("", VALUES[:10].sum()),
        ("Average", VALUES[:10].mean()),
        ("USL", VALUES.max() + 1),
        ("Lower limit", VALUES.min() - 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_subtotal_or_a_limit_among_the_records_is_none(tmp_path, caption, row, suffix):
    parts = VALUES.rename("W-{}".format)
    report = pd.concat([parts[:10], row.round(2).to_frame(caption).T, parts[10:]])
    write_csv(report.reset_index(names="part"), tmp_path / f"a.{suffix}")
    table = read_table(tmp_path / f"a.{suffix}")
    assert table.values.tolist() == VALUES.to_numpy().tolist()
    assert "subtotal or a limit and not read: row 12" in table.warnings[0]


@pytest.mark.parametrize("remark", ["High limit", "average", "Max"])
def test_a_records_own_remark_is_no_caption(tmp_path, remark):
    times = pd.date_range("2025-03-01", periods=30, freq="h")
    log = VALUES.assign(time=times, state=["ok"] * 24 + [remark] * 4 + ["ok"] * 2)
    for table in (log, log.drop(columns="time")):
        table.to_csv(tmp_path / "a.csv", index=False)
        assert len(read_table(tmp_path / "a.csv", features=list("abc"))) == 30
