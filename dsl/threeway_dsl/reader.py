"""Reads a spec's text: parses, lowers and checks it."""

import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from threeway_core.model.dialect import LANGUAGE
from threeway_core.model.expressions import Value
from threeway_dsl.checks.errors import errors_in
from threeway_dsl.checks.passwords import password_errors
from threeway_dsl.diagnostics import Diagnostic, Findings, SourceError, SpecError, Syntax
from threeway_dsl.formatting.unparse import unparse_value
from threeway_dsl.lowering.profiles import ProfileEdits
from threeway_dsl.lowering.statements import Statements, read_decision
from threeway_dsl.lowering.symbols import Declarations
from threeway_dsl.parsing.includes import Reader, SpecFiles
from threeway_dsl.parsing.parser import parse_tree, parts
from threeway_dsl.profile import Profile
from threeway_dsl.spec import Spec


def parse(
    text: str,
    path: str = "<spec>",
    settings: Mapping[str, Value | int] | None = None,
    *,
    language: int = LANGUAGE,
    read: Reader | None = None,
    profile: Profile | None = None,
) -> Spec:
    """Check a spec's text, with `settings` for its constant lets. Raises `SpecError`.

    `read` gives the text of an included file. `Spec.text` needs none, as it holds them all,
    and the `profile` too.
    """
    spec, errors = parse_draft(text, path, settings, language=language, read=read, profile=profile)
    if errors or spec is None:
        raise SpecError(errors)
    return spec


def parse_draft(
    text: str,
    path: str = "<spec>",
    settings: Mapping[str, Value | int] | None = None,
    *,
    language: int = LANGUAGE,
    read: Reader | None = None,
    profile: Profile | None = None,
) -> tuple[Spec | None, list[Diagnostic]]:
    """The spec without its wrong parts, and its errors. Such a spec is to check, not to run."""
    spelled = {
        n: v if isinstance(v, str) else unparse_value(v) for n, v in (settings or {}).items()
    }
    draft = read_draft(SpecFiles(text, path, read), spelled, language, profile)
    return draft.spec, draft.findings.errors


@dataclass(frozen=True)
class SpecDraft:
    """As much as could be read of a spec: its syntax, then its names, then the spec itself."""

    findings: Findings
    tree: Syntax | None = None
    names: Declarations | None = None
    spec: Spec | None = None


def read_draft(
    files: SpecFiles,
    spelled: Mapping[str, str],
    language: int = LANGUAGE,
    profile: Profile | None = None,
) -> SpecDraft:
    """Parse, lower and check a spec's files, past any mistakes. `spelled` has the settings."""
    findings, path = Findings(), files.own.path
    tree = files.tree(findings)
    if language > 1 and (leaks := list(password_errors(files.files, spelled, profile))):
        return SpecDraft(Findings(leaks))  # alone, as another error might quote a piece of one
    if tree is None:
        return SpecDraft(findings)
    edits = None
    if profiled := files.profile(profile):
        profile, edits = profiled[0], ProfileEdits(*profiled, findings)
        edits.apply(tree)
    statements = Statements(files, tree, findings, language)
    with edits.settings(spelled) if edits else nullcontext(spelled) as all_settings:
        policy = statements.policy({} if findings.skipped_lines else all_settings)
    if policy is None:
        return SpecDraft(findings, tree, statements.names)
    policy = edits.completed(policy) if edits else policy
    names = statements.names
    findings.errors += errors_in(policy, names.places, is_whole=not findings.errors)
    text, used = files.whole_text(), frozenset(names.used)
    spec = Spec(path, text, spelled, policy, names.places, used, files.included, profile)
    return SpecDraft(findings, tree, names, spec)


def read_includes(text: str, path: str, read: Reader) -> None:
    """Call `read` for each file that a spec includes, whatever may be wrong with any of them."""
    if "include" in text.casefold():
        SpecFiles(text, path, read).tree(Findings())


def decision_name(text: str) -> str | None:
    """The name in the `decision` line, whatever may be wrong with the other lines."""
    for line in re.findall(r"(?im)^[ \t]*decision\b.*", text):
        with suppress(SourceError):
            return read_decision(parts(parse_tree(line))[0])
    return None
