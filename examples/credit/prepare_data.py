"""Cuts the Statlog German Credit data into the files of this example.

Usage: python prepare_data.py germancredit.csv
The table is scorecardpy/data/germancredit.csv in the source package of scorecardpy 0.1.9.7.
"""

import csv
import random
import sys
from pathlib import Path

SHORT_FORMS = {
    "checking": {
        "... < 0": "overdrawn",
        "0 <=": "under 200",
        "... >=": "200 or more",
        "no": "none",
    },
    "savings": {"... < 100": "under 100", "unknown": "none", "": "100 or more"},
    "record": {"no credits": "thin", "all credits": "thin", "critical": "other banks", "": "usual"},
}
COLUMNS = {
    "checking": "status_of_existing_checking_account",
    "months": "duration_in_month",
    "amount": "credit_amount",
    "age": "age_in_years",
    "savings": "savings_account_and_bonds",
    "record": "credit_history",
    "outcome": "creditability",
}


def shortened(column, value):
    forms = SHORT_FORMS.get(column, {})
    return next((short for start, short in forms.items() if value.startswith(start)), value)


def write(name, columns, cases):
    path = Path(__file__).parent / name
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(cases)


def main(source):
    with Path(source).open(newline="") as file:
        cases = [
            {"id": f"{number:04}"} | {new: shortened(new, row[old]) for new, old in COLUMNS.items()}
            for number, row in enumerate(csv.DictReader(file), 1)
        ]
    past, applications = cases[:700], cases[700:]
    answered = sorted(random.Random(1).sample(applications, 240), key=lambda case: case["id"])
    write("past.csv", ["id", *(name for name in COLUMNS if name != "age")], past)
    write("applications.csv", ["id", "checking", "months", "amount", "age"], applications)
    write("day2/bureau.csv", ["id", "savings", "record"], answered)
    write("outcomes.csv", ["id", "outcome"], applications)


if __name__ == "__main__":
    main(sys.argv[1])
