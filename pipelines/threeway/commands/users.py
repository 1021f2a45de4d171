"""`users` adds, removes and lists the accounts of reviewers."""

from dataclasses import dataclass
from typing import Literal

from threeway.reviews.accounts import Role, find_accounts
from threeway.specs import AnyPath
from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class User:
    """An account, without its password."""

    name: str
    role: Role
    has_password: bool


@dataclass(frozen=True)
class Users:
    """The file of accounts, and those that it now holds."""

    path: str
    users: list[User]


def users(
    action: Literal["add", "remove", "list"] = "list",
    name: str = "",
    *,
    role: Role = "viewer",
    password: str | None = None,
    replace: bool = False,
    users: AnyPath | None = None,
) -> Users:
    """Add, remove or list accounts. One with no password is for single sign-on."""
    accounts = find_accounts(None, users)
    if action == "add":
        accounts.add(name, role, password, replace)
    elif action == "remove":
        accounts.remove(name)
    elif action != "list":
        raise ThreewayError(f"`{action}` is not add, remove or list")
    listed = [User(one.name, one.role, bool(one.password_hash)) for one in accounts.all()]
    return Users(str(accounts.path), listed)
