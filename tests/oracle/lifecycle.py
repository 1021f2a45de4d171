"""What each run should do to each item."""

from dataclasses import dataclass, replace
from fractions import Fraction

from tests.oracle.expressions import COMPARISONS, columns, value
from tests.oracle.specs import PAST, attributes


@dataclass(frozen=True)
class Decision:
    decision: str
    decided_by: str
    reason: object  # text, None, or ("missing" | "not seen", the columns)
    score: Fraction | None = None
    waiting_for: str | None = None
    since: int | None = None


class HeldError(Exception):
    """A stage lacks something."""


class Item:
    """One item, going through one spec."""

    def __init__(self, spec, row, unseen):
        self.spec, self.row, self.unseen = spec, row, unseen
        self.score, self.chances = None, {}

    def value(self, expr):
        return None if columns(expr) & self.unseen else value(expr, self.row)

    def hold_for(self, exprs):
        lacking = [expr for expr in exprs if self.value(expr) is None]
        if not lacking:
            return
        read = set().union(*map(columns, lacking))
        needed = set().union(*(columns(expr, only_needed=True) for expr in lacking))
        empty = {name for name in needed if self.row.get(name) is None}
        if read & self.unseen:
            raise HeldError("not seen", read & self.unseen)
        raise HeldError("missing", empty or read or {"a computed value"})

    def decide(self):
        decision, reason, passed = None, None, 0
        for stage in self.spec.stages:
            try:
                decision, reason = self.stage(stage)
            except HeldError as held:
                decision, reason = "defer", held.args
            if decision:
                break
            passed += 1
        if decision in ("accept", "reject"):
            return decision, stage.name, reason
        self.row["reason"] = reason = reason or "boundary"
        passed_rules = not any(later.rules for later in self.spec.stages[passed:])
        return self.resolve(passed_rules) or ("defer", stage.name, reason)

    def stage(self, stage):
        if stage.guard:
            self.hold_for([stage.guard])
            if not self.value(stage.guard):
                return None, None
        return self.rules(stage.rules) if stage.rules else self.scored(stage)

    def rules(self, rules):
        for place, (action, condition, reason) in enumerate(rules):
            if self.value(condition):
                self.hold_for([earlier for other, earlier, _ in rules[:place] if other != action])
                return action, reason or ("held" if action == "defer" else None)
        self.hold_for([condition for _, condition, _ in rules])
        return None, None

    def scored(self, stage):
        values = [self.value(expr) for expr in attributes(stage)]
        score = self.rough(values) if stage.score == ("rough",) else values[0]
        if score is None and None not in values:
            return None, None
        if score is not None:
            self.score = score
            self.chances[stage.name] = 1 - score if stage.chance_of == "bad" else score
        bounds = [bound for _, bound in stage.bounds.values()]
        cells = [cell for pair in self.spec.losses.values() for cell in pair]
        self.hold_for(attributes(stage) + (bounds or cells))
        if not stage.bounds:
            action = self.cheapest(self.chances[stage.name], ["accept", "reject", "defer"])
            return {"accept": (action, None), "reject": (action, "REJECT")}.get(
                action, (None, None)
            )
        for action, (operator, bound) in stage.bounds.items():
            if COMPARISONS[operator](score, self.value(bound)):
                return action, action.upper()
        return None, None

    def rough(self, values):
        def band(a):
            return value(("band", ("number", a)), {})

        alike = [good for kind, a, good in PAST if [kind, band(a)] == values]
        return Fraction(sum(alike), len(alike)) if len(alike) >= 2 else None

    def cheapest(self, chance, actions):
        cells = {
            action: [self.value(cell) for cell in self.spec.losses[action]] for action in actions
        }
        if chance is None or any(None in pair for pair in cells.values()):
            return None
        return min(actions, key=lambda a: chance * cells[a][0] + (1 - chance) * cells[a][1])

    def resolve(self, passed_rules):
        for line in self.spec.resolve:
            if self.row["waited"] < (line.after or 0) or (line.when and not self.value(line.when)):
                continue
            if line.strategy in ("accept", "reject"):
                return line.strategy, "resolve", line.reason
            if line.strategy == "min_cost" and passed_rules:
                action = self.cheapest(self.chances.get(line.stage), ["accept", "reject"])
                if action:
                    return action, "resolve", line.reason if action == "reject" else None
        return None


def _cell(name, cell):
    return None if cell == "" else cell if name in ("kind", "team") else Fraction(cell)


class Book:
    """The ledger, as dictionaries."""

    def __init__(self):
        self.rows = {"items": {}, "e": {}, "g": {}}
        self.teams = {}  # every team that each item has been in
        self.standing, self.log = {}, []
        self.gone, self.erased, self.waits = set(), set(), {}
        self.spec, self.runs = None, 0

    def run(self, spec, files, day):
        self.runs += 1
        self.changed, self.news = ({source: set() for source in files} for _ in range(2))
        for source, rows in files.items():
            self.store(spec, source, rows)
        rules = replace(spec, snapshots=())
        is_new_spec, self.spec = not self.spec or rules != replace(self.spec, snapshots=()), spec
        for key, item in self.rows["items"].items():
            self.teams.setdefault(key, set()).add(item["team"])
            touched, has_news = (
                key in keys["items"]
                or (key not in self.gone and (key in keys["e"] or item["team"] in keys["g"]))
                for keys in (self.changed, self.news)
            )
            was = self.standing.get(key)
            since = was.since if was and was.since else day
            is_settled = was and was.decision != "defer"
            if is_settled:
                is_open = spec.reconsider or was.decision == "withdrawn"
                if was.decided_by == "review" or not (is_open and (touched or is_new_spec)):
                    continue
                if was.decided_by == "resolve" and not has_news:
                    since = day - self.waits.get(key, 0)
            now, lacks_a_column = self.decide(key, since, day)
            stays_out = was and was.decision == "withdrawn" and key in self.gone
            if stays_out or (is_settled and lacks_a_column and not has_news):
                continue
            if is_settled and now.decision == "defer":
                now = replace(now, since=day)
            outcomes = [(d.decision, d.decided_by, d.reason) for d in (now, was or now)]
            if touched or outcomes[0] != outcomes[1]:
                self.record(key, now, day)

    def store(self, spec, source, rows):
        prefix, stored = "" if source == "items" else f"{source}.", self.rows[source]
        wanted = spec.columns() | {"team", "e.version"}
        gone = self.gone if source == "items" else set()
        lost = stored.keys() - rows.keys() - gone if source in spec.snapshots else set()
        for keys in (self.changed[source], self.news[source], gone):
            keys |= lost
        for key in lost if source != "items" else ():
            del stored[key]
        for key, cells in rows.items():
            new = {prefix + n: _cell(n, cell) for n, cell in cells.items() if prefix + n in wanted}
            old = None if key in gone else stored.get(key)
            if key in self.erased or (
                old and source == "e" and new["e.version"] < old["e.version"]
            ):
                continue
            inputs = new.keys() - {"e.version"}
            if old is None or any(name in old and old[name] != new[name] for name in inputs):
                self.news[source].add(key)
            if key in self.news[source] or inputs - old.keys():
                self.changed[source].add(key)
            gone.discard(key)
            stored[key] = new

    def decide(self, key, since, day):
        """The decision, and whether the stages lacked a column that was never stored."""
        if key in self.gone:
            return Decision("withdrawn", "rows", "left its source"), False
        item = self.rows["items"][key]
        found = {"": item, "e": self.rows["e"].get(key), "g": self.rows["g"].get(item["team"])}
        row = {"waited": day - since, "arrived e": found["e"] is not None}
        for values in found.values():
            row |= values or {}
        unseen = {
            name
            for name in self.spec.columns()
            if found[name.rpartition(".")[0]] is not None and name not in row
        }
        going = Item(self.spec, row, unseen)
        decision, decided_by, reason = going.decide()
        lacks_a_column = row.get("reason", "")[:1] == ("not seen",)
        if decision != "defer":
            return Decision(decision, decided_by, reason, going.score), lacks_a_column
        lacking = ", ".join(source for source, values in found.items() if values is None)
        deferral = Decision(decision, decided_by, reason, going.score, lacking or None, since)
        return deferral, lacks_a_column

    def record(self, key, decision, day):
        if (was := self.standing.get(key)) and was.decision == "defer":
            self.waits[key] = day - was.since
        self.standing[key] = decision
        self.log.append((self.runs, key, decision))

    def answer(self, key, decision, reason, day):
        self.runs += 1
        since = day if decision == "defer" else None
        self.record(
            key, Decision(decision, "review", reason, self.standing[key].score, None, since), day
        )

    def erase(self, key):
        self.runs += 1
        del self.standing[key], self.rows["items"][key]
        self.rows["e"].pop(key, None)
        own = self.teams.pop(key)
        self.erased.add(key)
        for team in own.difference(*self.teams.values()) if "g" in self.spec.snapshots else ():
            self.rows["g"].pop(team, None)
        self.log = [event for event in self.log if event[1] != key]
