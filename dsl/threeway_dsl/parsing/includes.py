"""Puts the statements of included files in place, and all of a spec's files into one text.

That text is what a ledger seals, so a past run's spec is parsed with no file. It has each file
after a line with its name and length. No spec can start as it does.
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from lark import Tree

from threeway_core.errors import ThreewayError
from threeway_dsl.diagnostics import Findings, SourceError, SpecFile, Syntax
from threeway_dsl.parsing.parser import is_too_large, parts, unquoted
from threeway_dsl.parsing.recovery import Parse, parse_around_errors
from threeway_dsl.profile import Profile

MAX_INCLUDES = 100

# From a file's path to its text. It raises `ThreewayError` where there is none.
Reader = Callable[[Path], str]

_HEADING = re.compile(r'==> (".*"), (\d+) lines <==')
_SPEC = ""  # the name of the spec's own file, whose path is no part of what is sealed
_PROFILE = "/the profile/"  # no included file's name ends so


class SpecFiles:
    """A spec's own file and those that it includes, which go by their paths from its folder."""

    def __init__(
        self, text: str, path: str, read: Reader | None, parse: Parse | None = None
    ) -> None:
        """With no `read`, `text` may be a `whole_text`, which then has every file."""
        self._sealed = {_SPEC: text} if read else _split(text)
        self._read, self._path, self._parse = read, Path(path), parse
        self.own = SpecFile(path, self._sealed[_SPEC])
        self._files = {_SPEC: self.own}
        self._is_whole = True

    @property
    def included(self) -> tuple[str, ...]:
        """The paths of the files that `tree` has included, and of those of models."""
        return tuple(file.path for file in self._files.values() if file is not self.own)

    @property
    def files(self) -> tuple[SpecFile, ...]:
        """Its own file, and the others that have been read so far."""
        return tuple(self._files.values())

    def whole_text(self) -> str:
        """The spec's text, with that of each included file if there are any."""
        if not self.included:
            return self.own.text
        return "\n".join(
            f"==> {json.dumps(name)}, {file.text.count(chr(10)) + 1} lines <==\n{file.text}"
            for name, file in self._files.items()
        )

    def model(self, stage: str, path: str, at: Syntax, load: Callable[[Path], str]) -> str:
        """The text of a stage's model, which `load` makes of its file. It is sealed as one."""
        name, place = f"{path}: the model of {stage}", self._path.parent / path
        if name not in self._sealed and self._read is None:
            raise SourceError(at, "a spec that is given as text has no model files")
        text = self._sealed[name] if name in self._sealed else load(place)
        self._files[name] = SpecFile(str(place), text)
        return text

    def profile(self, given: Profile | None) -> tuple[Profile, str] | None:
        """The given profile or the sealed one, and its file's path. It is sealed as a file."""
        if given is None and _PROFILE not in self._sealed:
            return None
        profile = given or Profile(**json.loads(self._sealed[_PROFILE]))
        self._files[_PROFILE] = SpecFile(str(self._path.parent / profile.file), profile.to_json())
        return profile, self._files[_PROFILE].path

    def tree(self, findings: Findings) -> Syntax | None:
        """The statements of all the files, in order; None if a file's are lacking."""
        if (tree := parse_around_errors(self.own, findings, self._parse)) is None:
            return None
        whole: Syntax = Tree(tree.data, list(self._statements(tree, [_SPEC], findings)), tree.meta)
        return whole if self._is_whole else None

    def _statements(self, tree: Syntax, chain: list[str], findings: Findings) -> Iterator[Syntax]:
        for node in parts(tree):
            if node.data != "include":
                yield node
                continue
            try:
                yield from self._include(node, chain, findings)
            except SourceError as mistake:
                findings.errors.append(mistake.diagnostic)
                self._is_whole = False  # and each name from that file would seem wrong too

    def _include(self, node: Syntax, chain: list[str], findings: Findings) -> list[Syntax]:
        [token] = parts(node)
        written = unquoted(token).replace("\\", "/")
        if not (written.strip() and written.isprintable()):
            raise SourceError(token, "this names no file", 'write it as `include "common.3wd"`')
        name = posixpath.normpath(posixpath.join(posixpath.dirname(chain[-1]), written))
        names = [self._path.name, *chain[1:]]
        if name in names:
            circle = " → ".join([*names[names.index(name) :], name])
            raise SourceError(token, f"`{name}` includes itself: {circle}", "remove an `include`")
        if name in self._files:
            return []
        file = self._files[name] = SpecFile(str(self._path.parent / name), self._text(name, node))
        if len(self.included) > MAX_INCLUDES:
            raise SourceError(token, f"a spec may include at most {MAX_INCLUDES} files")
        if is_too_large("".join(one.text for one in self._files.values())):
            raise SourceError(token, "with its included files, a spec may be at most 1 MB")
        if (tree := parse_around_errors(file, findings, self._parse)) is None:
            raise SourceError(token, f"`{name}` has too many errors to include")
        if any(statement.data == "decision" for statement in parts(tree)):
            hint = "move what they share to a file with no `decision` line, and include that"
            raise SourceError(token, f"`{name}` is a decision of its own", hint)
        return list(self._statements(tree, [*chain, name], findings))

    def _text(self, name: str, node: Syntax) -> str:
        if name in self._sealed:
            return self._sealed[name]
        if self._read is None:
            raise SourceError(node, "a spec that is given as text has no files to include")
        try:
            return self._read(self._path.parent / name)
        except ThreewayError as error:
            hint = error.hint or "its path counts from the file that includes it"
            raise SourceError(parts(node)[0], error.message, hint) from None


def _split(whole: str) -> dict[str, str]:
    lines, start, texts = whole.split("\n"), 0, {}
    while start < len(lines) and (heading := _HEADING.fullmatch(lines[start])):
        end = start + 1 + int(heading[2])
        texts[json.loads(heading[1])], start = "\n".join(lines[start + 1 : end]), end
    return texts if _SPEC in texts else {_SPEC: whole}
