"""Random specs, as plain data and as text, and random rows for them."""

from dataclasses import dataclass, field

from tests.oracle.expressions import COMPARISONS, columns, text

NUMBERS = ["0", "0.1", "0.2", "0.3", "0.5", "0.7", "0.8", "1", "2", "-0.1"]
CHANCES = ["0", "0.2", "0.4", "0.5", "0.6", "0.8", "1"]
ACTIONS = ["accept", "reject", "defer"]
KEYS = ["42", "0042", "=1+1", "ß 7", "k5", "k6", "k7", "k8"]
GOOD_AND_BAD = {
    ("x", "0"): (4, 0),
    ("x", "1"): (4, 1),
    ("y", "0"): (2, 3),
    ("y", "0.5"): (0, 3),
    ("z", "1"): (1, 0),
}
PAST = [
    (kind, a, good)
    for (kind, a), (goods, bads) in GOOD_AND_BAD.items()
    for good in [True] * goods + [False] * bads
]

SOURCES = """decision d
items rows = file("items.csv") key id {}
evidence e = file("e.csv") key id latest by version incremental
column e.id: text
evidence g = file("g.csv") key team on team {}
history past = file("past.csv") good when good
"""


@dataclass
class Stage:
    name: str
    guard: tuple | None
    rules: list = field(default_factory=list)  # (action, condition, reason)
    score: tuple | None = None  # an expression, or ("rough",)
    chance_of: str | None = None
    bounds: dict = field(default_factory=dict)  # action: (operator, expression); else least loss


@dataclass
class Line:
    after: int | None
    when: tuple | None
    strategy: str
    stage: str | None
    reason: str | None


@dataclass
class Spec:
    lets: dict
    losses: dict  # action: (if good, if bad)
    stages: list
    resolve: list
    reconsider: bool
    snapshots: tuple = ()  # of "items" and "g"

    def columns(self):
        exprs = [cell for cells in self.losses.values() for cell in cells]
        exprs += [line.when for line in self.resolve]
        for stage in self.stages:
            exprs += [stage.guard, *(rule[1] for rule in stage.rules), *attributes(stage)]
            exprs += [bound for _, bound in stage.bounds.values()]
        return set().union(*(columns(expr) for expr in exprs if expr)) - {"reason"}

    def text(self):
        lines = [
            SOURCES.format(
                *("snapshot" if s in self.snapshots else "incremental" for s in ("items", "g"))
            ),
            "column a: number\ncolumn b: number\ncolumn e.x: number\ncolumn g.y: number",
        ]
        lines += [f"let {name} = {text(expr)}" for name, expr in self.lets.items()]
        lines += ["losses cost {", "| good | bad"]
        lines += [f"{a} | {text(good)} | {text(bad)}" for a, (good, bad) in self.losses.items()]
        lines += ["}", *map(_stage_text, self.stages), "resolve {"]
        lines += [*map(_line_text, self.resolve), "}", "reconsider" * self.reconsider]
        return "\n".join(lines)


def attributes(stage):
    if stage.score == ("rough",):
        return [("column", "kind"), ("band", ("column", "a"))]
    return [stage.score] if stage.score else []


def _because(reason):
    return f' because "{reason}"' if reason else ""


def _stage_text(stage):
    lines = [f"stage {stage.name}{f' when {text(stage.guard)}' if stage.guard else ''} {{"]
    lines += [f"{action} when {text(c)}{_because(reason)}" for action, c, reason in stage.rules]
    if stage.score == ("rough",):
        lines.append("evaluate rough(past, on: [kind, band(a, [0.3, 1])], min_support: 2)")
    elif stage.score:
        meaning = f"chance of {stage.chance_of} " if stage.chance_of else ""
        lines.append(f"evaluate {meaning}{text(stage.score)}")
    for action, (operator, bound) in stage.bounds.items():
        lines.append(f"{action} {operator} {text(bound)}{_because(action.upper())}")
    if stage.score and not stage.bounds:
        lines.append('thresholds from cost because "REJECT"')
    return "\n".join([*lines, "}"])


def _line_text(line):
    guards = [f"after {line.after} days"] if line.after is not None else []
    guards += [f"when {text(line.when)}"] if line.when else []
    strategy = f"min_cost({line.stage}, cost)" if line.stage else line.strategy
    return f"{' '.join(guards)}{': ' if guards else ''}{strategy}{_because(line.reason)}"


class Generator:
    def __init__(self, random):
        self.random, self.lets = random, {}

    def maybe(self, chance, make):
        return make() if self.random.random() < chance else None

    def column(self):
        return "column", self.random.choice(["a", "a", "b", "b", "e.x", "e.x", "g.y"])

    def constant(self):
        return "number", self.random.choice(NUMBERS)

    def number(self, depth=2):
        pick, inner = self.random.choice, lambda: self.number(depth - 1)
        shapes = [self.column, self.column, self.constant]
        shapes += [lambda: ("let", *pick(list(self.lets.items())))] if self.lets else []
        if depth:
            shapes += [
                lambda: (pick(["+", "-", "*", "least", "greatest", "coalesce"]), inner(), inner()),
                lambda: (pick("+-"), inner(), inner()),
                lambda: ("/", inner(), ("-", ("-", self.column(), self.column()), self.constant())),
                lambda: ("/", inner(), self.column()),
                lambda: (pick(["abs", "band"]), inner()),
                lambda: ("case", self.condition(depth - 1), inner(), inner()),
            ]
        return pick(shapes)()

    def condition(self, depth=2):
        pick, inner = self.random.choice, lambda: self.condition(depth - 1)
        shapes = [lambda: (pick(list(COMPARISONS)), self.number(depth), self.number(0))] * 4
        shapes += [
            lambda: ("=", ("column", "kind"), ("text", pick("xyz"))),
            lambda: pick([("is null", self.column()), ("arrived", "e"), ("waited", 2)]),
            lambda: (pick(["between", "in"]), self.number(depth), self.number(0), self.number(0)),
        ]
        if depth:
            shapes += [lambda: (pick(["and", "or"]), inner(), inner()), lambda: ("not", inner())]
        return pick(shapes)()

    def stage(self, name):
        pick = self.random.choice
        stage = Stage(name, self.maybe(0.25, self.condition))
        shape = pick(["rules", "rules", "bounds", "chance", "rough"])
        if shape == "rules":
            for number in range(self.random.randint(1, 3)):
                stage.rules.append((pick(ACTIONS), self.condition(), pick([None, f"R{number}"])))
            return stage
        stage.score, stage.chance_of = {
            "bounds": (self.number(), None),
            "chance": (("column", pick(["p", "e.p"])), pick(["good", "bad"])),
            "rough": (("rough",), "good"),
        }[shape]
        if shape == "bounds" or self.random.random() < 0.3:
            high = pick([("number", "0.8"), ("+", ("number", "0.7"), ("abs", self.column()))])
            sides = [(pick([">", ">="]), high), (pick(["<", "<="]), ("number", "0.2"))]
            self.random.shuffle(sides)
            stage.bounds = dict(list(zip(ACTIONS, sides, strict=False))[: pick([1, 2, 2, 2])])
        return stage

    def line(self, stages):
        pick = self.random.choice
        with_chance = [stage.name for stage in stages if stage.chance_of]
        strategy = pick(["accept", "reject", "review", *["min_cost"] * 3 * bool(with_chance)])
        on_boundary = ("=", ("column", "reason"), ("text", "boundary"))
        return Line(
            after=pick([None, 1, 2, 2, 3, 5]),
            when=pick([None, None, on_boundary, self.condition(1)]),
            strategy=strategy,
            stage=pick(with_chance) if strategy == "min_cost" else None,
            reason=None if strategy == "review" else pick([None, "LATE"]),
        )

    def spec(self):
        self.lets = {}
        for name in ("u", "v")[: self.random.randint(0, 2)]:
            self.lets[name] = self.number()
        scale = self.random.choice([("number", "1"), ("abs", ("column", "b"))])
        cells = {"accept": ("0", "6"), "defer": ("1", "2"), "reject": ("4", "0")}
        losses = {a: tuple(("*", ("number", c), scale) for c in pair) for a, pair in cells.items()}
        stages = [self.stage(f"s{n}") for n in range(self.random.randint(1, 3))]
        resolve = [self.line(stages) for _ in range(self.random.randint(0, 3))]
        reconsider = self.random.random() < 0.3
        snapshots = tuple(source for source in ("items", "g") if self.random.random() < 0.4)
        return Spec(self.lets, losses, stages, resolve, reconsider, snapshots)

    def rows(self):
        """One day's files: by source, then by key."""
        pick = self.random.choice

        def some(keys, **choices):
            chosen = self.random.sample(keys, self.random.randint(0, len(keys)))
            return {key: {name: pick(cells) for name, cells in choices.items()} for key in chosen}

        numbers, chances = [*NUMBERS, ""], [*CHANCES, ""]
        teams = ["t1", "t1", "t2", ""]
        return {
            "items": some(KEYS, a=numbers, b=numbers, p=chances, kind=[*"xxyyz", ""], team=teams),
            "e": some(KEYS, x=numbers, p=chances, version="123"),
            "g": some(["t1", "t2"], y=numbers),
        }
