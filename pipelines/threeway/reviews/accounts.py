"""The people who may look at a queue, answer it or supervise it, kept in one file."""

import os
import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from pydantic import TypeAdapter, ValidationError

from threeway.atomic import replacing
from threeway.specs import AnyPath
from threeway_core.errors import ThreewayError, suggestion

Role = Literal["viewer", "reviewer", "supervisor"]  # each may do all that those before it may
ROLES: tuple[Role, ...] = get_args(Role)
USERS_FILE = "threeway-users.json"
SHORTEST_PASSWORD = 10


@dataclass(frozen=True)
class Account:
    """A person whose name has been verified, and their role."""

    name: str
    role: Role
    password_hash: str | None = field(default=None, repr=False)  # none under single sign-on

    def may(self, role: Role) -> bool:
        """Whether they may do what that role may."""
        return ROLES.index(self.role) >= ROLES.index(role)


_FILE_FORMAT = TypeAdapter(list[Account])


def identity(name: str) -> str:
    """What all the spellings of one person's name have in common."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def is_name(text: str) -> bool:
    """Whether a text can be a person's name: short, visible, and with no padding."""
    return text.isprintable() and bool(re.fullmatch(r"\S(.{0,98}\S)?", text))


class Accounts:
    """The accounts in a file, which need not exist yet. Each look sees the file as it is now."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def exist(self) -> bool:
        """Whether there is any account."""
        return bool(self.all())

    def all(self) -> list[Account]:
        """Every account, in the order in which they were added."""
        try:
            return _FILE_FORMAT.validate_json(self.path.read_bytes().removeprefix(BOM_UTF8))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ThreewayError(f"{self.path}: cannot read it: {error.strerror}") from None
        except ValidationError as error:
            first, hint = error.errors()[0], "mend it, or let `threeway users add` write a new one"
            cause = ": ".join([*map(str, first["loc"][1:]), first["msg"]])
            raise ThreewayError(f"{self.path} is not a file of accounts ({cause})", hint) from None

    def get(self, name: str) -> Account | None:
        """The account of that name, in any letter case."""
        wanted = identity(name)
        return next((one for one in self.all() if identity(one.name) == wanted), None)

    def sign_in(self, name: str, password: str) -> Account | None:
        """The account, if that is its password. An unknown name takes as long as a known one."""
        from argon2 import PasswordHasher
        from argon2.exceptions import InvalidHashError, VerificationError

        account = self.get(name)
        try:
            PasswordHasher().verify(
                (account and account.password_hash) or _decoy(), _as_bytes(password)
            )
        except (VerificationError, InvalidHashError):
            return None
        return account

    def add(self, name: str, role: Role, password: str | None, replace: bool = False) -> Account:
        """Add an account or, with `replace`, give one another role and password."""
        if not is_name(name):
            raise ThreewayError(f"{name!r} cannot be a name", "use 1 to 100 visible characters")
        if role not in ROLES:
            raise ThreewayError(f"`{role}` is not a role", f"the roles are {', '.join(ROLES)}")
        if password is not None and len(password) < SHORTEST_PASSWORD:
            raise ThreewayError(f"a password has at least {SHORTEST_PASSWORD} characters")
        hashed = None if password is None else _hashed(_as_bytes(password))
        with self._editing() as accounts:
            if known := self.get(name):
                if not replace:
                    hint = "pass --replace to give it another role and password"
                    raise ThreewayError(f"`{known.name}` has an account already", hint)
                accounts.remove(known)
            accounts.append(Account(known.name if known else name, role, hashed))
        return accounts[-1]

    def remove(self, name: str) -> Account:
        """Remove an account. What its owner answered stays in the ledger."""
        with self._editing() as accounts:
            if not (known := self.get(name)):
                hint = suggestion(name, (one.name for one in accounts))
                raise ThreewayError(f"{self.path} has no account `{name}`", hint)
            accounts.remove(known)
        return known

    @contextmanager
    def _editing(self) -> Iterator[list[Account]]:
        from filelock import FileLock

        self.all()  # so that nothing is made beside a file of another kind
        try:
            with FileLock(self.path.with_name(f".{self.path.name}.lock")):
                accounts = self.all()
                yield accounts
                with replacing(self.path) as pending:
                    pending.chmod(0o600)  # for a new file; an old one keeps its mode
                    pending.write_bytes(_FILE_FORMAT.dump_json(accounts, indent=2) + b"\n")
        except OSError as error:
            raise ThreewayError(f"{self.path}: cannot write it: {error.strerror}") from None


def find_accounts(spec: AnyPath | None, users: AnyPath | None = None) -> Accounts:
    """Those in `users` or $THREEWAY_USERS; or else beside the spec; or in the current folder."""
    if chosen := users or os.environ.get("THREEWAY_USERS"):
        return Accounts(Path(chosen).absolute())
    beside = Path(spec or USERS_FILE).parent / USERS_FILE
    return Accounts((beside if beside.exists() else Path(USERS_FILE)).absolute())


def _as_bytes(password: str) -> bytes:
    """A terminal and a browser may compose one accent in two ways."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


def _hashed(password: bytes) -> str:
    from argon2 import PasswordHasher

    return PasswordHasher().hash(password)


@cache
def _decoy() -> str:
    return _hashed(os.urandom(32))
