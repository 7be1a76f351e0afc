"""Write the tutorial's spreadsheets. Every number is synthetic: no pump was measured."""

from pathlib import Path

import numpy as np
import pandas as pd

FEATURES = {  # a healthy pump's value, and its relative spread
    "radial mm/s": (1.8, 0.09),
    "axial mm/s": (0.9, 0.09),
    "2x peak mm/s": (0.5, 0.12),
    "harmonics mm/s": (0.3, 0.12),
    "envelope g": (0.4, 0.12),
    "noise dB": (74.0, 0.012),
    "bearing °C": (52.0, 0.035),
    "current A": (28.0, 0.025),
    "suction bar": (1.6, 0.04),
    "flow m³/h": (118.0, 0.025),
}
VIBRATIONS = list(FEATURES)[:5]
CONDITIONS = {  # what each multiplies
    "healthy": {},
    "imbalance": {"radial mm/s": 2.1, "current A": 1.03},
    "misalignment": {"axial mm/s": 2.0, "2x peak mm/s": 2.2, "bearing °C": 1.06},
    "worn bearing": {"envelope g": 2.6, "bearing °C": 1.22, "noise dB": 1.03},
    "cavitation": {"suction bar": 0.6, "noise dB": 1.11, "flow m³/h": 0.85, "envelope g": 1.6},
    "loose mount": {"harmonics mm/s": 4.0, "radial mm/s": 1.7, "noise dB": 1.06},
    "sensor off": dict.fromkeys(VIBRATIONS, 0.06),
    "blocked outlet": {"flow m³/h": 0.6, "current A": 0.8, "bearing °C": 1.15},
}
COUNTS = {  # of each condition, in that order
    "plant-a.xlsx": (40, 20, 20, 15),
    "plant-b.xlsx": (35, 20, 0, 20),
    "plant-c.csv": (30, 15, 25, 15),
    "plant-d.xlsx": (45, 12, 10, 11, 32, 26, 14),
    "inspected.csv": (10, 10, 10, 10, 10, 10),
    "today.csv": (2, 0, 0, 0, 1, 1, 1),
    "plant-e.csv": (30, 10, 10, 10, 25, 0, 0, 20),
}


def readings(counts: tuple[int, ...], first: int, random: np.random.Generator) -> pd.DataFrame:
    conditions = random.permutation(np.repeat(list(CONDITIONS)[: len(counts)], counts))
    usual, spread = np.transpose(list(FEATURES.values()))
    factors = [[CONDITIONS[name].get(feature, 1) for feature in FEATURES] for name in conditions]
    load = random.normal(size=(len(conditions), 1))
    noise = 0.5 * load + random.normal(size=(len(conditions), len(FEATURES)))
    table = pd.DataFrame((usual * factors * np.exp(spread * noise)).round(3), columns=[*FEATURES])
    table.insert(0, "reading", [f"synthetic-{first + n}" for n in range(len(table))])
    return table.assign(condition=conditions)


def main() -> None:
    random, first = np.random.default_rng(0), 101
    for name, counts in COUNTS.items():
        table, path = readings(counts, first, random), Path(__file__).with_name(name)
        first += len(table)
        if name in ("plant-d.xlsx", "today.csv", "plant-e.csv"):
            table = table.drop(columns="condition")
        if name.endswith(".xlsx"):
            with pd.ExcelWriter(path, engine="openpyxl") as book:
                table.to_excel(book, sheet_name="Readings", startrow=2, index=False)
                book.sheets["Readings"]["A1"] = "Pump readings (synthetic)"
        elif name == "plant-c.csv":  # as a German Excel saves it
            table.to_csv(path, sep=";", decimal=",", encoding="cp1252", index=False)
        else:
            table.to_csv(path, index=False)


if __name__ == "__main__":
    main()
