"""The one way to write a file: whole or not at all, through links, and with its mode."""

import pytest

from threeway.atomic import replacing


@pytest.fixture
def private(tmp_path):
    path = tmp_path / "private.csv"
    path.write_text("old")
    path.chmod(0o600)
    return path


def test_the_old_file_stands_until_the_new_one_is_whole(private):
    link = private.with_name("link.csv")
    link.symlink_to(private)
    with replacing(link) as pending:
        pending.write_text("new")
        assert (private.read_text(), pending.stat().st_mode & 0o777) == ("old", 0o600)
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)
    assert link.is_symlink()


def test_a_failure_leaves_nothing_behind(private):
    with pytest.raises(KeyboardInterrupt), replacing(private) as pending:
        pending.write_text("half")
        raise KeyboardInterrupt
    assert (list(private.parent.iterdir()), private.read_text()) == ([private], "old")
