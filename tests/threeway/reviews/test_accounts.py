"""`threeway users`, and the file that it keeps."""

import json
import stat

import pytest
from click.testing import CliRunner

from threeway.cli import main
from threeway.reviews.accounts import USERS_FILE, find_accounts

PASSWORD = "corre\u0301ct horse"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def users(*words, password=PASSWORD):
    return CliRunner().invoke(main, ["users", *words], f"{password}\n", catch_exceptions=False)


def test_an_account_signs_in_with_its_password_until_it_is_removed(tmp_path):
    assert users("add", "First", "--role", "reviewer").exit_code == 0
    path, accounts = tmp_path / USERS_FILE, find_accounts("elsewhere/d.3wd")
    assert "horse" not in path.read_text() and "$argon2id$" in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    account = accounts.sign_in("FIRST ", "corr\xe9ct horse")
    assert (account.name, account.may("reviewer"), account.may("supervisor")) == ("First", 1, 0)
    assert accounts.sign_in("first", "another horse") is None
    assert users("remove", "first").exit_code == 0
    assert accounts.sign_in("First", PASSWORD) is None


def test_an_account_for_single_sign_on_takes_no_password():
    users("add", "sso", "--role", "viewer", "--no-password")
    listed = json.loads(users("list", "--json").stdout)["users"]
    assert listed == [{"name": "sso", "role": "viewer", "has_password": False}]
    assert find_accounts(None).sign_in("sso", "") is None


def test_one_person_cannot_have_two_accounts_by_spelling():
    users("add", "first", "--role", "viewer", "--no-password")
    again = ("add", "ＦIRST", "--role", "supervisor", "--no-password")
    assert "`first` has an account already" in users(*again).stderr
    users(*again, "--replace")
    assert [(a.name, a.role) for a in find_accounts(None).all()] == [("first", "supervisor")]


@pytest.mark.parametrize(
    ("words", "password", "message"),
    [
        (["add", "a", "--role", "viewer"], "short", "at least 10 characters"),
        (["add", "a\u200b", "--role", "viewer"], PASSWORD, "cannot be a name"),
        (["add", "", "--role", "viewer"], PASSWORD, "cannot be a name"),
        (["remove", "a"], "", "has no account `a`"),
        (["add", "a", "--role", "viewer", "--users", "mine.csv"], PASSWORD, "not a file of acc"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, words, password, message):
    (tmp_path / "mine.csv").write_text("id\n1\n")
    result = users(*words, password=password)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (tmp_path / USERS_FILE).exists()
    assert (tmp_path / "mine.csv").read_text() == "id\n1\n"
