"""Writes the example's files: the first day beside the spec, and two more in folders."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

HERE = Path(__file__).parent
SUPPLIERS = {"S-01": 5000, "S-02": 5000, "S-03": 2500, "S-04": 2500, "S-05": 1000}
FIRST_DAY = date(2026, 3, 2)


def write(name, header, rows):
    (HERE / name).parent.mkdir(parents=True, exist_ok=True)
    with (HERE / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main():
    draw, invoices, paid = random.Random(3), {}, set()
    for offset, folder in enumerate(["", "day2/", "day3/"]):
        today = FIRST_DAY + timedelta(offset)
        # The ledger of accounts closes an invoice on the day after it was paid.
        invoices = {number: row for number, row in invoices.items() if number not in paid}
        waiting = [number for number, row in invoices.items() if row[2] > today + timedelta(5)]
        if offset == 1:
            del invoices[waiting.pop()]  # cancelled
        for number in range(100 * offset + 1, 100 * offset + (9 if offset else 31)):
            cents, due = draw.randint(2_000, 300_000), today + timedelta(draw.randint(0, 14))
            invoices[f"R-{number:03}"] = draw.choice(list(SUPPLIERS)), cents, due
        paid = set(draw.sample(waiting or list(invoices), 2))
        payments = [
            (number, f"{part / 100:.2f}")
            for number in sorted(paid)
            for part in (invoices[number][1] // 3, invoices[number][1] - invoices[number][1] // 3)
        ]
        rows = [(number, who, f"{c / 100:.2f}", due) for number, (who, c, due) in invoices.items()]
        listed = [row for row in SUPPLIERS.items() if (row[0], offset) != ("S-04", 2)]
        write(f"{folder}open.csv", ["invoice", "supplier", "amount", "due"], rows)
        write(f"{folder}approved.csv", ["supplier", "limit"], listed)
        write(f"{folder}payments/{today}.csv", ["invoice", "amount"], payments)


if __name__ == "__main__":
    main()
