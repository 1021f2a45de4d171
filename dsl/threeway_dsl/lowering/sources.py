"""Reads the statements about data: sources, declared columns and outputs."""

from dataclasses import replace
from typing import Any

from lark import Token

from threeway_core.errors import suggestion
from threeway_core.expression_sql.constants import is_time_format
from threeway_core.model.acceptance_terms import TermValue
from threeway_core.model.expressions import Apply, Column, Constant, Context, Node, Score
from threeway_core.model.sources import DESTINATIONS, OUTPUT_ENDINGS, RUN, SOURCES, File
from threeway_core.policy import DECISION_COLUMNS, Facts, History, Input, Outcomes, Output
from threeway_core.values import BOOLEAN, NUMBER, SEQUENCE, TEXT, ValueType, fold
from threeway_dsl.diagnostics import SourceError, Syntax, span_of
from threeway_dsl.lowering.calls import keyword_of, read_kind
from threeway_dsl.lowering.databases import check_since, check_table
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.references import joined, owner_of, words_of
from threeway_dsl.lowering.symbols import name_of
from threeway_dsl.parsing.parser import parts

DECLARABLE_TYPES = ("number", "text", "boolean", "date", "timestamp", "ordered", "list")
_CLAUSES = {
    "on": "`on`",
    "latest": "`latest by`",
    "mode": "`snapshot` or `incremental`",
    "costs": "`costs`",
}


def read_column_type(lowering: Lowering, node: Syntax) -> None:
    """Record the type that a `column` statement declares."""
    reference, kind = parts(node)
    names, words = lowering.names, words_of(reference)
    owner = owner_of(names, words, "evidence", "items", "history", "outcomes")
    _, source, path = owner or ("items", names.items, words)
    column = names.column(source, joined(path))
    names.declare_type(column, _declared_type(lowering, kind), span_of(kind))


def _declared_type(lowering: Lowering, kind: Syntax) -> ValueType:
    name, arguments = keyword_of(kind), parts(kind)[1:]
    if name not in DECLARABLE_TYPES:
        hint = suggestion(name, DECLARABLE_TYPES) or f"the types are {', '.join(DECLARABLE_TYPES)}"
        raise SourceError(kind, f"there is no type called `{name}`", hint)
    if wrong := [argument for argument in arguments if argument.data != "string"]:
        raise SourceError(wrong[0], "expected text in quotes")
    texts = [str(lowering.constant(argument, TEXT)) for argument in arguments]
    if name == "ordered":
        if len(texts) < 2 or len({text.lower() for text in texts}) < len(texts):
            hint = 'list them from the lowest, as in `ordered("low", "high")`'
            raise SourceError(kind, "`ordered` takes two or more different levels", hint)
        return ValueType(name="ordered", levels=tuple(texts))
    if len(texts) > (name in ("date", "timestamp")):
        raise SourceError(kind, f"too many arguments for `{name}`")
    if texts and not is_time_format(texts[0]):
        hint = 'it needs at least a year, as in "%d/%m/%Y"'
        raise SourceError(arguments[0], "this is not a date format", hint)
    return ValueType.model_validate({"name": name, "format": texts[0] if texts else None})


def read_facts(lowering: Lowering, node: Syntax, name: str) -> Facts:
    """The source that an `items` or `evidence` statement declares."""
    _, call, key, *rest = parts(node)
    clauses: dict[str, Syntax] = {}
    for clause in rest:
        if clauses.setdefault(clause.data, clause) is not clause:
            raise SourceError(clause, f"a source has at most one {_CLAUSES[clause.data]}")
    on, latest, mode = map(clauses.get, ("on", "latest", "mode"))
    lowering.names.links[name] = _columns_in(on) if on else []
    facts = Facts(
        name=name,
        source=read_kind(lowering, call, SOURCES, "source"),
        key=_key(lowering, key, name),
        on=_key(lowering, on, lowering.names.items) if on else (),
        latest_by=_latest_by(lowering, name, _columns_in(latest)[0]) if latest else None,
        mode=parts(mode)[0].casefold() if mode else None,
    )
    check_since(facts.source, call, facts.mode or "incremental")
    if on and len(facts.on) != len(facts.key):
        raise SourceError(on, f"`on` needs {len(facts.key)} columns, one for each of `key`")
    return facts


def read_price(lowering: Lowering, node: Syntax, name: str) -> tuple[str, Node] | None:
    """An `evidence` statement's name and what follows its `costs`, if it has that."""
    for clause in parts(node)[3:]:
        if clause.data == "costs":
            price = lowering.expr(parts(clause)[0], NUMBER)
            for leaf in lowering.names.reader.leaves(price):
                if not (isinstance(leaf, Column) and leaf.source == lowering.names.items):
                    message = f"a price cannot depend on `{lowering.attribute(leaf).label}`"
                    raise SourceError(clause, message, "it may read the item's own columns")
            lowering.names.places["costs", name] = span_of(clause)
            return name, price
    return None


def _columns_in(clause: Syntax) -> list[Token]:
    return [joined(words_of(path)) for path in parts(clause)]


def _latest_by(lowering: Lowering, source: str, token: Token) -> Input:
    column = lowering.names.column(source, token)
    return Input(column=column, type=lowering.names.declared_types.get(column, SEQUENCE))


def _key(lowering: Lowering, node: Syntax, source: str) -> tuple[str, ...]:
    key = tuple(name_of(token) for token in _columns_in(node))
    if len({fold(name) for name in key}) < len(key):
        raise SourceError(node, "a column is listed twice")
    for name, token in zip(key, _columns_in(node), strict=True):
        lowering.names.places.setdefault(Column(source=source, name=name), span_of(token))
    return key


def read_history(lowering: Lowering, node: Syntax, name: str) -> History:
    """The labelled source that a `history` or `outcomes` statement declares."""
    _, call, *key, first, second = parts(node)
    sides: dict[str, Node] = {}
    for label in filter(None, (first, second)):
        side, condition = parts(label)
        if side.type in sides:
            hint = "write one `good when` and one `bad when`"
            raise SourceError(label, f"there are two `{side.casefold()} when`", hint)
        sides[side.type] = replace(lowering, history=name).expr(condition, BOOLEAN)
        require_only_columns(lowering, sides[side.type], condition)
    fields: dict[str, Any] = {"name": name, "source": read_kind(lowering, call, SOURCES, "source")}
    check_since(fields["source"], call, None)
    fields |= _label(sides.get("GOOD"), sides.get("BAD"))
    if key:
        return Outcomes(**fields, key=_key(lowering, key[0], name))
    return History(**fields)


def _label(good: Node | None, bad: Node | None) -> dict[str, Node]:
    def call(function: str, *operands: Node) -> Apply:
        return Apply(function=function, operands=operands)

    if bad is None:
        assert good
        return {"good": good}
    if good is None:
        return {"good": call("not", bad)}
    # `x or null` is true or unknown, and `x and null` false or unknown.
    unknown = Constant(value=None)
    either = call("coalesce", call("or", good, unknown), call("and", call("not", bad), unknown))
    return {"good": either, "both": call("and", good, bad)}


def require_only_columns(lowering: Lowering, part: object, at: Syntax) -> None:
    """Raise if `part` reads anything but columns, which are all that a past case has."""
    for leaf in lowering.names.reader.leaves(part):
        if not isinstance(leaf, Column):
            label = lowering.attribute(leaf).label
            hint = "put the value that it had then in a column of the history"
            raise SourceError(at, f"a past case has no `{label}`", hint)


def read_output(lowering: Lowering, node: Syntax) -> Output:
    """The destination, filter and extra columns of an `output` statement."""
    sort, call, when, extra = parts(node)
    if sort and not isinstance(sort, Token):  # it lists deferred items, which have no terms
        lowering = replace(lowering, terms={})
    output = Output(
        destination=read_kind(lowering, call, DESTINATIONS, "output"),
        changes=isinstance(sort, Token),
        when=lowering.with_context(DECISION_COLUMNS).clause(when, BOOLEAN),
        extra=tuple(lowering.attribute(lowering.expr(e)) for e in (parts(extra) if extra else ())),
    )
    for one, written in zip(output.extra, parts(extra) if extra else (), strict=True):
        if isinstance(one.expr, TermValue):
            hint = f"for the item's own column, write `{lowering.names.items}.{one.label}`"
            raise SourceError(written, f"every output has the term `{one.label}` already", hint)
    if sort and not output.changes:
        output = _as_requests(lowering, output, sort, when)
    target = output.destination
    check_table(target, call)
    if options := target.model_fields_set - set(target.positional):
        raise SourceError(call, f"an output has no option `{min(options)}`")
    if isinstance(target, File) and not target.path.lower().endswith(OUTPUT_ENDINGS):
        hint = f"end it in {', '.join(OUTPUT_ENDINGS)}"
        raise SourceError(call, "the file's name does not say which format to write", hint)
    if output.is_once and not (target.mentions(RUN) or target.appends):
        word = "changes" if output.changes else "requests"
        hint = f'each run writes its own, as in "out/{word}-{{run}}.csv"'
        raise SourceError(call, f"`output {word}` needs `{{run}}` in its path", hint)
    if any(isinstance(leaf, Score) for leaf in lowering.names.reader.leaves(output)):
        raise SourceError(node, "an output cannot read a stage's score", "`score` is the last one")
    return output


def _as_requests(lowering: Lowering, output: Output, requests: Syntax, when: Syntax) -> Output:
    """The output as an order, which starts with the columns that the evidence is found by."""
    names = lowering.names
    _, evidence = names.require(parts(requests)[0], "evidence")
    for leaf in names.reader.leaves(output.when):
        if isinstance(leaf, Context) and leaf.name in DECISION_COLUMNS:
            hint = "it lists only deferred items; `when` may read their values"
            raise SourceError(when, f"`output requests` cannot be narrowed by `{leaf.name}`", hint)
    links = [
        lowering.attribute(names.column(names.items, token))
        for token in names.links.get(evidence, ())
    ]
    extra = [link for link in links if link not in output.extra]
    return output.model_copy(update={"requests": evidence, "extra": (*extra, *output.extra)})
