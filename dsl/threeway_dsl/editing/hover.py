"""Says what the word at a place is: a type, a table's thresholds, or an entry of the manual."""

from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.expressions import Column, Constant, resolved
from threeway_core.model.losses import cuts_of
from threeway_core.values import ValueType, fold
from threeway_dsl.diagnostics import Span, span_of
from threeway_dsl.editing.analysis import Mention, SpecAnalysis, Symbol
from threeway_dsl.editing.completion import CompletionChoice, SourceColumns, candidates
from threeway_dsl.editing.cursor import cursor_at
from threeway_dsl.editing.manual import Manual
from threeway_dsl.formatting.unparse import unparse_name, unparse_value

_MOST_LINES = 12
_MOST_COLUMNS = 40
_NOT_YET = "Its thresholds are shown once the spec's errors are mended."
_NULL = Constant(value=None)  # what a wrong `let` stands for


def hover(
    analysis: SpecAnalysis, at: Span, columns: SourceColumns, manual: Manual
) -> tuple[Span, str] | None:
    """The word at a place, and some Markdown about it."""
    if mention := mention_near(analysis, at, columns):
        return mention.span, _about(analysis, mention.symbol, columns)
    word, candidate = _candidate_at(analysis, at, columns)
    entry = candidate and candidate.entry(manual)
    return (word, entry) if entry else None


def mention_near(analysis: SpecAnalysis, at: Span, columns: SourceColumns) -> Mention | None:
    """The name at a place, even on a line that does not parse yet."""
    if mention := analysis.mention_at(at):
        return mention
    word, candidate = _candidate_at(analysis, at, columns)
    return Mention(word, candidate.symbol) if candidate and candidate.symbol else None


def _candidate_at(
    analysis: SpecAnalysis, at: Span, columns: SourceColumns
) -> tuple[Span, CompletionChoice | None]:
    """A word means what it would mean had it been picked among the completions there."""
    if (cursor := cursor_at(at)) is None:
        return at, None
    word = cursor.word
    is_called = word.whole_line[word.column - 1 + word.width :].lstrip().startswith("(")
    found = candidates(analysis, cursor, columns)
    same = [one for one in found if fold(one.text.removesuffix(": ")) == fold(word.text)]
    same.sort(key=lambda one: (one.role in ("kind", "function")) != is_called)
    return word, same[0] if same else None


def type_in_words(analysis: SpecAnalysis, symbol: Symbol) -> str | None:
    """The type of a column, a `let`, a term or a stage's score, if the spec gives it one."""
    names = analysis.names
    match symbol:
        case Column() if symbol in names.column_types:
            return _spelt(names.type_of(symbol))
        case ("let", name) if names.lets.get(name, _NULL) != _NULL:
            return _spelt(names.let_types[name].settled)
        case ("term", name) if fold(name) in names.terms:
            return _spelt(names.terms[fold(name)].type)
        case ("stage", name) if name in names.score_types:
            return _spelt(names.score_types[name].settled)
    return None


def _spelt(kind: ValueType) -> str:
    details = ", ".join(map(unparse_value, filter(None, (*kind.levels, kind.format))))
    return f"{kind.name}({details})" if details else kind.name


def _about(analysis: SpecAnalysis, symbol: Symbol, columns: SourceColumns) -> str:
    kind = type_in_words(analysis, symbol)
    if isinstance(symbol, Column):
        how = "Declared" if symbol in analysis.names.declared_types else "Inferred from its uses"
        label = f"{unparse_name(symbol.source)}.{unparse_name(symbol.name)}"
        return _code(f"column {label}: {kind}") + how if kind else _code(f"column {label}")
    sort, name = symbol
    note = f"{'Its score' if sort == 'stage' else 'Type'}: `{kind}`" if kind else ""
    if sort == "losses":
        note = _thresholds(analysis, name)
    elif sort != "let" and (known := columns.get(name)):
        listed = ", ".join(unparse_name(column) for column in known[:_MOST_COLUMNS])
        note = "Its columns:\n" + _code(listed + ", …" * (len(known) > _MOST_COLUMNS))
    return _code(_declaration(analysis, analysis.names.places[symbol], sort)) + note


def _thresholds(analysis: SpecAnalysis, name: str) -> str:
    policy = analysis.spec.policy if analysis.spec else None
    if not policy or name not in policy.losses:
        return _NOT_YET
    cells = [resolved(cell, policy.lets) for cell in policy.losses[name].cells()]
    # Beside an error, anything but a plain number may be ill-typed.
    is_plain = all(isinstance(cell, Constant) and type(cell.value) is float for cell in cells)
    places = [error.place for error in analysis.errors]
    if places and (not is_plain or analysis.names.places["losses", name] in places):
        return _NOT_YET
    if costs := constant_values(cells, policy.lets, policy.dialect):
        return f"Thresholds on the chance of good: {cuts_of(costs)}"
    return "Its costs differ by item, so each item has thresholds of its own."


def _declaration(analysis: SpecAnalysis, place: Span, sort: str) -> str:
    ends = (
        statement.meta.end_line
        for statement in analysis.statements
        if span_of(statement).file == place.file and statement.meta.line == place.line
    )
    last = place.line if sort == "term" else next(ends, place.line)
    lines = place.file.text.split("\n")[place.line - 1 : last]
    return "\n".join([*lines[:_MOST_LINES], *(["…"] if lines[_MOST_LINES:] else [])]).strip()


def _code(text: str) -> str:
    """A block that no backticks in a name or a text can end."""
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}threeway\n{text}\n{fence}\n\n"
