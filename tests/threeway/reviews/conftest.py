from contextlib import ExitStack, closing

import pytest

from tests.support import day
from threeway.reviews.desk import ReviewDesk


@pytest.fixture
def open_desk(project):
    with ExitStack() as desks:
        yield lambda on=2, **options: desks.enter_context(
            closing(ReviewDesk(project.spec, as_of=day(on), **options))
        )
