"""Refuses a password in anything that a ledger would seal, a comment and a setting too."""

from collections.abc import Iterable, Iterator, Mapping

from threeway_core.secrets import USE_ENV, password_spans
from threeway_dsl.diagnostics import Diagnostic, Span, SpecFile
from threeway_dsl.profile import Profile


def password_errors(
    files: Iterable[SpecFile], settings: Mapping[str, str], profile: Profile | None
) -> Iterator[Diagnostic]:
    """An error at the first password in each of these texts. Rendering it masks the password."""
    texts = [*files, *(SpecFile(f"--set {name}", text) for name, text in settings.items())]
    for file in (*texts, *(_texts_of(profile) if profile else ())):
        for start, end in password_spans(file.text)[:1]:
            before = file.text[:start]
            place = Span(file, before.count("\n") + 1, start - before.rfind("\n"), end - start)
            yield Diagnostic(place, "this is a password, which the ledger would keep", USE_ENV)


def _texts_of(profile: Profile) -> Iterator[SpecFile]:
    parts: dict[str, Mapping[str, object]] = {
        "sources": profile.sources,
        "outputs": profile.outputs,
        "settings": profile.settings,
        "more_outputs": {str(n): text for n, text in enumerate(profile.more_outputs, 1)},
    }
    for part, texts in parts.items():
        for name, text in texts.items():
            yield SpecFile(f"{profile.file}: {profile.key(part, name)}", str(text))
