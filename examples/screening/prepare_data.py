"""Cuts the Wisconsin diagnostic data, which scikit-learn ships, into the files of this example."""

import csv
import random
from pathlib import Path

from sklearn.datasets import load_breast_cancer

QUICK = ["mean_radius", "mean_texture", "mean_smoothness"]
CLOSE = [
    "worst_radius",
    "worst_texture",
    "worst_concave_points",
    "worst_smoothness",
    "radius_error",
]


def write(name, columns, cases):
    path = Path(__file__).parent / name
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(cases, key=lambda case: case["id"]))


def main():
    data = load_breast_cancer()
    names = [name.replace(" ", "_") for name in data.feature_names]
    cases = [
        dict(zip(names, row, strict=True), id=f"S{number:03}", diagnosis=data.target_names[label])
        for number, (row, label) in enumerate(zip(data.data.tolist(), data.target, strict=True), 1)
    ]
    random.Random(1).shuffle(cases)
    new, past = cases[:69], cases[69:]
    write("past.csv", ["id", *QUICK, *CLOSE, "diagnosis"], past)
    write("samples.csv", ["id", *QUICK], new)
    write("later/lab.csv", ["id", *CLOSE], new)


if __name__ == "__main__":
    main()
