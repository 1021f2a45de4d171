"""Makes one change to the disk go wrong: a flush, a rename or a copy.

python -m tests.faults N COMMAND…  runs a command, and kills it at the Nth.
"""

import errno
import itertools
import os
import shutil
import sys
from contextlib import contextmanager

import pytest

from threeway.cli import main

KILLED = 77


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def fault_at(step, fault):
    """Gives a list, which gets an entry if there are that many steps."""
    steps, struck = itertools.count(1), []

    def strike(name):
        if next(steps) == step:
            struck.append(name)
            fault()

    with before_each_step(strike):
        yield struck


@contextmanager
def before_each_step(notice):
    def faulty(function):
        def call(*arguments, **options):
            notice(function.__name__)
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for module, name in (os, "fsync"), (os, "replace"), (os, "rename"), (shutil, "copyfile"):
            patch.setattr(module, name, faulty(getattr(module, name)))
        yield


if __name__ == "__main__":
    with fault_at(int(sys.argv[1]), lambda: os._exit(KILLED)):
        main(sys.argv[2:])
