"""Writes this example's payments and device events. None of them is real."""

import csv
import json
import random
from pathlib import Path

HERE = Path(__file__).parent
chance = random.Random(6)
Payment = tuple[str, str, float | None]


def device_events(payment: str, is_fraud: bool) -> list[dict[str, object]]:
    names = ["login_failed"] * chance.choice([0, 2, 3, 4] if is_fraud else [0] * 8 + [1, 2])
    names += ["password_reset"] * (chance.random() < (0.5 if is_fraud else 0.03))
    distance = round(chance.lognormvariate(7 if is_fraud else 2, 1.2))
    return [
        {"payment_id": payment, "event": name, "km_from_home": distance}
        for name in [*names, "login"]
    ]


def generate(numbers: range) -> tuple[list[Payment], list[dict[str, object]]]:
    payments, events = [], []
    for number in numbers:
        payment, risk = f"P{number:04}", round(chance.betavariate(0.15, 1.2), 4)
        amount = f"{chance.lognormvariate(4, 1.2):.2f}"
        payments.append((payment, amount, risk if chance.random() > 0.01 else None))
        if chance.random() < 0.85:
            events += device_events(payment, is_fraud=chance.random() < risk)
    return payments, events


def write_payments(path: Path, payments: list[Payment]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("id", "amount", "risk"), *payments])


def main() -> None:
    payments, events = generate(range(1, 401))
    write_payments(HERE / "payments" / "0900.csv", payments)
    noon, _ = generate(range(401, 601))
    in_cents = [(payment, amount.replace(".", ""), risk) for payment, amount, risk in noon]
    write_payments(HERE / "later" / "1200.csv", in_cents)
    (HERE / "later" / "0905.jsonl").write_text("".join(json.dumps(e) + "\n" for e in events))


if __name__ == "__main__":
    main()
