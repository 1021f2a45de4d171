"""Writes a file whole or not at all: through any link, and no more readable than it was."""

import glob
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threeway_core.errors import ThreewayError

TAG_LENGTH = 12


def require_free(path: Path) -> None:
    """Stop if anything has the name that `--out` gave."""
    if os.path.lexists(path):
        raise ThreewayError(f"{path} already exists", "remove it, or choose another with --out")


def create(path: Path, text: str) -> None:
    """Write a new text file. It replaces none."""
    require_free(path)
    try:
        with replacing(path) as pending:
            pending.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ThreewayError(f"{path}: cannot write it: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden file to fill, which takes the place of `path` if the block ends well."""
    target = path.resolve()
    with preparing(target, os.urandom(TAG_LENGTH // 2).hex(), like=target) as pending:
        yield pending
    try:
        replace_durably(pending, target)
    finally:
        pending.unlink(missing_ok=True)


def pending_path(target: Path, tag: str) -> Path:
    """Where a file waits until it is whole. `tag` is hexadecimal, and tells attempts apart."""
    return target.with_name(f".{target.name}.{tag[:TAG_LENGTH]}.pending")


@contextmanager
def preparing(target: Path, tag: str, like: Path) -> Iterator[Path]:
    """A pending file to fill, which ends up on disk with the permissions that `like` has.

    What earlier attempts left of `target` is removed.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    for left in target.parent.glob(
        f".{glob.escape(target.name)}.{'[0-9a-f]' * TAG_LENGTH}.pending"
    ):
        left.unlink(missing_ok=True)
    pending, inherits = pending_path(target, tag), like.exists()
    pending.touch(0o600 if inherits else 0o666, exist_ok=False)
    try:
        yield pending
        sync(pending)
        if inherits:
            copy_permissions(like, pending)
    except BaseException:
        pending.unlink(missing_ok=True)
        raise


def copy_permissions(model: Path, path: Path) -> None:
    """The mode and access lists, with the owner and the group where this user may give them."""
    wanted = model.stat()
    if os.name == "posix":
        for owner, group in (-1, wanted.st_gid), (wanted.st_uid, -1):
            with suppress(OSError):
                os.chown(path, owner, group)
    shutil.copystat(model, path)
    os.utime(path)
    if path.stat().st_gid != wanted.st_gid:  # another group gets only what everyone has
        others = wanted.st_mode & stat.S_IRWXO
        path.chmod(stat.S_IMODE(wanted.st_mode) & (~stat.S_IRWXG | others << 3))


def replace_durably(written: Path, target: Path) -> None:
    """A rename that outlasts a power cut."""
    written.replace(target)
    if os.name == "posix":
        sync(target.parent)


def remove_durably(path: Path) -> None:
    """A removal that outlasts a power cut."""
    path.unlink()
    if os.name == "posix":
        sync(path.parent)


def sync(path: Path) -> None:
    """Wait until a file or a folder is on disk."""
    descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
