"""What the first argument of `sql(…)` stands for. This is the one place that reads a secret."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from threeway_core.errors import DataError
from threeway_core.model.sources import Env
from threeway_core.secrets import password_spans

_URL = re.compile(r"(?s)([A-Za-z][\w.-]*)(?:\+\w+)?://(.*)")  # SQLAlchemy adds `+psycopg`
_KEYWORDS = re.compile(r"(?:^|\s)(?:host|dbname|service)\s*=")
_FORMS = "write postgresql://USER@HOST/DATABASE, or the path of a .sqlite, .sqlite3 or .db file"


class UnsetVariableError(DataError):
    """The environment variable that `env(…)` names has no value."""


@dataclass(frozen=True)
class Address:
    """Where a database is. `label` may be shown, and `uri` never."""

    label: str = field(compare=False)
    system: Literal["postgresql", "sqlite", "other"]
    uri: str = field(repr=False)

    @classmethod
    def of(cls, database: str | Env, folder: Path) -> "Address":
        """The address that a spec in `folder` gives, or that its variable holds now."""
        label = text = str(database)
        if isinstance(database, Env) and not (text := os.environ.get(database.name, "").strip()):
            hint = "set it to the database's address"
            raise UnsetVariableError(f"the environment variable {database.name} is not set", hint)
        url = _URL.fullmatch(text)
        scheme, rest = (url[1].lower(), url[2]) if url else ("", text)
        if scheme in ("postgresql", "postgres"):
            _refuse_ambiguous(label, rest)
            return cls(label, "postgresql", f"postgresql://{rest}")
        if not url and _KEYWORDS.search(text):
            return cls(label, "postgresql", text)
        if scheme == "sqlite" or (not url and is_sqlite_path(text)):
            path = folder / (rest.removeprefix("/") if url else text)
            return cls(label, "sqlite", str(path.resolve()))
        if not url:
            raise DataError(f"{label} is not the address of a database", _FORMS)
        return cls(label, "other", text)

    @property
    def file(self) -> Path | None:
        """The file of an SQLite database."""
        return Path(self.uri) if self.system == "sqlite" else None

    def scrubbed(self, message: str) -> str:
        """A driver's message, without the address or its password."""
        passwords = [self.uri[start:end].strip("'") for start, end in password_spans(self.uri)]
        message = message.replace(self.uri, self.label)
        for password in passwords:
            message = message.replace(password, "***").replace(unquote(password), "***")
        return message


def is_sqlite_path(path: str) -> bool:
    """Whether a path is taken for an SQLite file with no `sqlite:///` before it."""
    return path.lower().endswith((".sqlite", ".sqlite3", ".db"))


def sqlite_name(table: str) -> str:
    """SQLite has no schemas, so `risk.decisions` is `risk_decisions` there."""
    return table.lower().removeprefix("main.").replace(".", "_")


def _refuse_ambiguous(label: str, rest: str) -> None:
    """libpq would take a piece of such a password for the host, look it up, and quote it."""
    if re.search(r"[@/]", rest.rpartition("@")[0]):
        hint = "in a user's name or a password, write %40 for @, %2F for / and %25 for %"
        raise DataError(f"{label} is a URL that can be read in two ways", hint)
