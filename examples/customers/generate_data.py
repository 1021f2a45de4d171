"""Writes generated.csv: made-up customers, whose numbers follow two hidden factors."""

import csv
import random
from pathlib import Path

COLUMNS = ["客户", "利润", "利润率", "维护成本", "数量", "价格", "还款周期", "信誉"]


def customer(number, draw):
    size, service = draw.gauss(0, 1), draw.gauss(0, 1)

    def around(mean, spread, factor):
        return max(mean + spread * (0.9 * factor + 0.4 * draw.gauss(0, 1)), mean / 20)

    return [
        f"生成{number:03}",
        round(around(17000, 7000, size)),
        round(around(0.2, 0.06, service), 3),
        round(around(1500, 450, service)),
        round(around(900, 300, size)),
        round(around(9000, 2500, size)),
        draw.choice([1, 2, 3, 3, 6, 6, 9, 12, 18]),
        draw.choice(["低", "中", "中", "高"]),
    ]


def main():
    draw = random.Random(1)
    with (Path(__file__).parent / "generated.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        writer.writerows(customer(number, draw) for number in range(1, 301))


if __name__ == "__main__":
    main()
