"""Finds and reads `threeway.toml`, whose profiles each say where a decision's data lives."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from threeway_core.errors import ThreewayError, suggestion, suggestion_or_names
from threeway_core.values import fold
from threeway_dsl.formatting.unparse import unparse_value
from threeway_dsl.profile import Profile, dotted

FILE_NAME = "threeway.toml"

_Key = tuple[str, ...]
_PATH = (str,), "a path in quotes"
# What a decision's table may have: the types of each value, and those in words.
_TABLES: Mapping[str, tuple[tuple[type, ...], str]] = {
    "sources": ((str,), "a source in quotes, like 'file(\"loans.csv\")'"),
    "outputs": ((str, bool), "true, false or a place in quotes, like 'file(\"out.csv\")'"),
    "settings": ((str, int, float, date), "a number, a text, a date, true or false"),
}
_PARTS = ("ledger", *_TABLES, "more_outputs")


def places_for(spec: Path) -> list[Path]:
    """Where a spec's `threeway.toml` may be, the nearest first."""
    folder = spec.parent.resolve()
    return [one / FILE_NAME for one in (folder, *folder.parents)]


def borrowed(profile: Profile, spec: Path, by: Path) -> Profile:
    """A spec's profile as its challenger gets it: only the sources."""
    file = os.path.relpath((spec.parent / profile.file).resolve(), by.parent.resolve())
    only = Profile(profile.name, Path(file).as_posix(), profile.decision, profile.sources)
    return replace(only, is_borrowed=True)


class Profiles:
    """The profiles in the `threeway.toml` that is nearest to a spec, in its folder or above."""

    def __init__(self, spec: Path) -> None:
        places = places_for(spec)
        found = next((up for up, path in enumerate(places) if os.path.lexists(path)), None)
        self._spec, self._file = spec, "../" * (found or 0) + FILE_NAME
        self.path = None if found is None else _plainly(spec.parent / self._file)
        self._profiles: dict[str, dict[str, Any]] = self._read(self.path) if self.path else {}

    def of(self, decision: str) -> list[str]:
        """The names of the profiles that a decision has."""
        return [name for name in self._profiles if fold(decision) in map(fold, self._in(name))]

    def profile(self, name: str, decision: str) -> Profile:
        """What a profile changes in a decision's spec."""
        spelled, table = self._table(name, decision)
        return Profile(
            name,
            self._file,
            spelled,
            table.get("sources", {}),
            table.get("outputs", {}),
            table.get("more_outputs", []),
            {let: _spelled(value) for let, value in table.get("settings", {}).items()},
        )

    def ledger(self, name: str, decision: str) -> tuple[Path, str | None]:
        """The folder of a decision's ledger under a profile, and its name if that is given."""
        own, shared = self._table(name, decision)[1].get("ledger"), self._profiles[name]
        assert self.path
        if own:
            path = self.path.parent / os.path.expanduser(own)  # noqa: PTH111 - it never raises
            return path.parent, path.name
        if isinstance(folder := shared.get("ledgers"), str):
            return self.path.parent / os.path.expanduser(folder), None  # noqa: PTH111
        return self._spec.parent, None

    def _in(self, name: str) -> dict[str, dict[str, Any]]:
        return {key: one for key, one in self._profiles[name].items() if isinstance(one, dict)}

    def _table(self, name: str, decision: str) -> tuple[str, dict[str, Any]]:
        if not self.path:
            message = f"--profile {name}: there is no {FILE_NAME} beside {self._spec}, or above it"
            raise ThreewayError(message, f"write one, with [{dotted('profiles', name, decision)}]")
        if name not in self._profiles:
            known = list(self._profiles)
            hint = suggestion_or_names(name, known)
            raise ThreewayError(f"{self.path} has no profile `{name}`", hint)
        tables = self._in(name)
        if spelled := next((key for key in tables if fold(key) == fold(decision)), None):
            return spelled, tables[spelled]
        # Or a misspelt name would have production read the spec's own sources.
        raise self._error(
            ("profiles", name),
            f"it says nothing of the decision `{decision}`, only of {', '.join(tables) or 'none'}",
            f"add [{dotted('profiles', name, decision)}], even if it changes nothing",
        )

    def _read(self, path: Path) -> dict[str, dict[str, Any]]:
        try:
            whole = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ThreewayError(f"{path}: cannot read it: {error.strerror}") from None
        except UnicodeError:
            raise ThreewayError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
        except (ValueError, RecursionError) as error:
            hint = "a source has double quotes in it, so it goes in single ones: 'file(\"a.csv\")'"
            raise ThreewayError(f"{path} is not TOML: {error}", hint) from None
        self._only((), whole, ("profiles",))
        profiles: dict[str, Any] = whole.get("profiles", {})
        self._expect(("profiles",), profiles, (dict,), "a table, like [profiles.prod.credit]")
        self._distinct(("profiles",), profiles)
        for name, profile in profiles.items():
            self._check_profile(("profiles", name), profile)
        return profiles

    def _check_profile(self, key: _Key, profile: Any) -> None:
        if not re.fullmatch(r"[\w-]{1,50}", key[-1]):
            raise self._error(key, "a profile's name has up to 50 letters, digits, `-` and `_`")
        self._expect(key, profile, (dict,), "a table")
        self._distinct(key, profile)
        for name, value in profile.items():
            if name == "ledgers":
                self._expect((*key, name), value, *_PATH)
            elif name in _PARTS or not isinstance(value, dict):
                hint = f"a profile has `ledgers`, and tables like [{dotted(*key, 'DECISION')}]"
                raise self._error((*key, name), "this is no decision's table", hint)
            else:
                self._check_decision((*key, name), value)

    def _check_decision(self, key: _Key, table: dict[str, Any]) -> None:
        self._only(key, table, _PARTS)
        if "ledger" in table:
            self._expect((*key, "ledger"), table["ledger"], *_PATH)
            if not table["ledger"].endswith(".duckdb"):
                hint = "end it in .duckdb; for a folder, give the profile `ledgers`"
                raise self._error((*key, "ledger"), "this should be the ledger's file", hint)
        more = table.get("more_outputs", [])
        for value in more if isinstance(more, list) else [None]:
            self._expect((*key, "more_outputs"), value, (str,), "a list of outputs in quotes")
        for part, expected in _TABLES.items():
            values = table.get(part, {})
            self._expect((*key, part), values, (dict,), f"a table, like {part}.NAME = …")
            self._distinct((*key, part), values if part != "outputs" else {})
            for name, value in values.items():
                if isinstance(value, dict):
                    raise self._error((*key, part, name), "a name with a dot in it needs quotes")
                self._expect((*key, part, name), value, *expected)

    def _only(self, key: _Key, table: Mapping[str, Any], known: tuple[str, ...]) -> None:
        for name in table:
            if name not in known:
                hint = suggestion(name, known) or f"here it takes {', '.join(known)}"
                raise self._error((*key, name), "there is no such key", hint)

    def _distinct(self, key: _Key, table: Mapping[str, Any]) -> None:
        seen: dict[str, str] = {}
        for name in table:
            if (first := seen.setdefault(fold(name), name)) != name:
                raise self._error((*key, name), f"this is `{first}` again, in another letter case")

    def _expect(self, key: _Key, value: object, types: tuple[type, ...], what: str) -> None:
        is_unusable = isinstance(value, str) and (
            "\0" in value or not (value or key[3:4] == ("settings",))
        )
        if is_unusable or not isinstance(value, types):
            raise self._error(key, f"this should be {what}")

    def _error(self, key: _Key, cause: str, hint: str | None = None) -> ThreewayError:
        """It never quotes a value, which might be a password."""
        return ThreewayError(f"{self.path}: {dotted(*key)}: {cause}", hint)


def _plainly(path: Path) -> Path:
    """Without `..`, unless a link makes that lead elsewhere."""
    plain = Path(os.path.normpath(path))
    return plain if plain.parent.resolve() == path.parent.resolve() else path


def _spelled(value: str | float | date) -> str:
    """A setting as `--set` would give it."""
    if isinstance(value, date):
        return f'"{value.isoformat()}"'
    return value if isinstance(value, str) else unparse_value(value)
