"""Cut and mutated specs bring no traceback and no hang. `tests.benchmarks.fuzz` goes on longer."""

from random import Random

import pytest

from tests.threeway.language_server import fuzzing
from tests.threeway_dsl import texts
from threeway_dsl.parsing.line_cache import LineCache

KNOWN = texts.known_specs()


def spec_for(random):
    return random.choice(KNOWN) if random.random() < 0.7 else texts.untidy_spec(random)


@pytest.mark.parametrize("seed", range(25))
def test_the_parser_the_formatter_and_the_server(editor, seed):
    random = Random(seed)
    text = fuzzing.half_written(random, spec_for(random))
    texts.assert_well_handled(text)
    fuzzing.assert_well_served(editor, random, text)


@pytest.mark.parametrize("seed", range(25))
def test_known_lines_parse_as_they_would_anew(seed):
    random, cache = Random(seed), LineCache()
    text = spec_for(random)
    for _ in range(6):
        fuzzing.assert_cache_changes_nothing(cache, text)
        text = fuzzing.half_written(random, text)
