"""Puts a profile's sources and outputs in a spec's statements, before those are read.

So whatever a spec may say there a profile may, and the same checks hold for both.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, TypeVar

from threeway_core.errors import ThreewayError, suggestion_or_names
from threeway_core.model.sources import Decisions, Select, Source, Sql
from threeway_core.policy import Feed, Policy
from threeway_core.values import fold
from threeway_dsl.diagnostics import Findings, SourceError, SpecFile, Syntax, span_of
from threeway_dsl.parsing.parser import parse_tree, parts, unquoted
from threeway_dsl.profile import Profile, dotted

S = TypeVar("S", bound=Source)
F = TypeVar("F", bound=Feed)

_FEEDS = ("items", "evidence", "history", "outcomes")
_SQLITE_URL = re.compile(r"(?i)sqlite(\+\w+)?:///?")
_KEYWORD = re.compile(r"(^|\s)\w+\s*=")
_CALL = 1  # its place in a feed's statement, in an output's, and in a named argument


class ProfileEdits:
    """The changes that a profile, in the file at `path`, makes to a spec."""

    def __init__(self, profile: Profile, path: str, findings: Findings) -> None:
        self._profile, self._path, self._findings = profile, path, findings
        self._own_outputs: list[bool] = []  # whether the profile wrote each one

    @contextmanager
    def settings(self, given: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """Its settings, under those of `--set`. Within this, an error in one names its key."""
        own = {n: v for n, v in self._profile.settings.items() if fold(n) not in map(fold, given)}
        try:
            yield {**own, **given}
        except ThreewayError as error:
            for name, value in own.items():
                if error.message.startswith((f"--set {name}: ", f"--set {name}={value}: ")):
                    cause = error.message.removeprefix(f"--set {name}").removeprefix(f"={value}")
                    raise ThreewayError(self._place("settings", name) + cause, error.hint) from None
            raise

    def _place(self, *key: str) -> str:
        return f"{self._path}: {self._profile.key(*key)}"

    def apply(self, tree: Syntax) -> None:
        """Change the statements in place."""
        self._replace_sources(tree)
        if self._profile.is_borrowed:
            self._own_outputs = [False for node in parts(tree) if node.data == "output"]
        else:
            self._replace_outputs(tree)

    def completed(self, policy: Policy) -> Policy:
        """The policy of the changed statements, with the profile's paths counting from the spec.

        It reads other specs' decisions under the same profile.
        """
        if self._findings.errors:
            return policy

        def feeds(some: tuple[F, ...]) -> tuple[F, ...]:
            return tuple(
                feed.model_copy(update={"source": self._moved(feed.name, feed.source)})
                for feed in some
            )

        return policy.replace(
            items=feeds((policy.items,))[0],
            evidence=feeds(policy.evidence),
            histories=feeds(policy.histories),
            outcomes=feeds(policy.outcomes),
            outputs=tuple(
                one.model_copy(update={"destination": self._moved("", one.destination, is_own)})
                for one, is_own in zip(policy.outputs, self._own_outputs, strict=True)
            ),
        )

    def _moved(self, name: str, source: S, is_own: bool = False) -> S:
        if isinstance(source, Select):
            is_own |= self._gives(name) and fold(name) not in map(fold, source.inputs)
            inputs = {n: self._moved(n, one, is_own) for n, one in source.inputs.items()}
            return source.model_copy(update=inputs)
        if isinstance(source, Decisions) and source.profile is None:
            source = source.model_copy(update={"profile": self._profile.name})
        field = "database" if isinstance(source, Sql) else "path"
        if (is_own or self._gives(name)) and isinstance(place := getattr(source, field), str):
            return source.model_copy(update={field: _under(self._profile.folder, place, field)})
        return source

    def _gives(self, name: str) -> bool:
        return fold(name) in map(fold, self._profile.sources)

    def _replace_sources(self, tree: Syntax) -> None:
        holders = [one for node in parts(tree) if node.data in _FEEDS for one in _named(node)]
        names = list(dict.fromkeys(map(_name, holders)))
        for name, text in self._profile.sources.items():
            if found := [holder for holder in holders if fold(_name(holder)) == fold(name)]:
                with self._findings.collecting():
                    call = self._call(text, "sources", name)
                    for holder in found:
                        holder.children[_CALL] = call
            elif not self._profile.is_borrowed:
                self._refuse_unknown("sources", name, names)

    def _replace_outputs(self, tree: Syntax) -> None:
        given = self._profile.outputs
        outputs = [(_target(node), node) for node in parts(tree) if node.data == "output"]
        names = [name for name, _ in outputs]
        for name in given.keys() - names:
            self._refuse_unknown("outputs", name, names)
        for name, node in outputs:
            is_own = isinstance(given.get(name), str)
            with self._findings.collecting():
                if name not in given:
                    raise SourceError(
                        node,
                        f"the profile `{self._profile.name}` does not say where this output goes",
                        f"in {self._path}, under [{self._profile.key()}], set"
                        f" {dotted('outputs', name)} to a place, to true for this one,"
                        " or to false for none",
                    )
                if is_own:
                    node.children[_CALL] = self._call(str(given[name]), "outputs", name)
            if given.get(name) is False:
                tree.children = [other for other in tree.children if other is not node]
            else:
                self._own_outputs.append(is_own)
        for number, text in enumerate(self._profile.more_outputs, 1):
            with self._findings.collecting():
                tree.children.append(self._output(text, number))
                self._own_outputs.append(True)

    def _call(self, text: str, *key: str) -> Syntax:
        file = SpecFile(self._place(*key), text.strip())
        hint = "write it as a spec does, like 'file(\"data/loans.csv\")'"
        try:
            call = parse_tree(file.text, "expr", file)
        except SourceError as mistake:
            found = mistake.diagnostic
            raise SourceError(found.place, found.message, found.hint or hint) from None
        if call.data != "call":
            raise SourceError(call, "this is no source or output", hint)
        return call

    def _output(self, text: str, number: int) -> Syntax:
        file = SpecFile(f"{self._place('more_outputs')}[{number}]", f"output {text.strip()}")
        output, *others = parts(parse_tree(file.text, file=file))
        if others:
            raise SourceError(others[0], "each of `more_outputs` is one output, and no more")
        statement: Syntax = output
        return statement

    def _refuse_unknown(self, part: str, name: str, known: list[str]) -> None:
        if not self._findings.skipped_lines:  # one of those may have it
            hint = suggestion_or_names(name, known)
            message = f"{self._place(part, name)}: the spec has no such {part.removesuffix('s')}"
            raise ThreewayError(message, hint)


def _under(folder: str, place: str, field: str) -> str:
    """A relative path with the folder before it. A URL or a connection string stays as it is."""
    scheme = _SQLITE_URL.match(place)
    start = scheme.end() if scheme else 0
    path = place[start:]
    if PurePath(path).anchor or "://" in path or (field == "database" and _KEYWORD.search(path)):
        return place
    return place[:start] + posixpath.join(folder, path)


def _named(holder: Syntax) -> Iterator[Syntax]:
    """A feed's statement, and each argument that names a source in its query, at any depth.

    A name that a query shares with one of its sources means that source, as for `--source`.
    """
    call = parts(holder)[_CALL]
    is_query = fold(unquoted(parts(call)[0])) == Select.keyword
    inner = [
        node
        for node in (parts(call)[1:] if is_query else ())
        if node.data == "named"
        and parts(node)[_CALL].data == "call"
        and fold(_name(node)) not in Select.options()
    ]
    if fold(_name(holder)) not in (fold(_name(node)) for node in inner):
        yield holder
    for node in inner:
        yield from _named(node)


def _name(holder: Syntax) -> str:
    return unquoted(parts(holder)[0])


def _target(output: Syntax) -> str:
    """What a profile calls an output: the last text in its call, which is its path or its table."""
    call = parts(output)[_CALL]
    values: list[Any] = [parts(a)[-1] if a.data == "named" else a for a in parts(call)[1:]]
    if values and values[-1].data == "string":
        return unquoted(parts(values[-1])[0])
    last = values[-1] if values else call
    return span_of(last).file.text[last.meta.start_pos : last.meta.end_pos]
