import numpy as np
import pandas as pd
import pytest

from latejoin_core.tables import read_table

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
