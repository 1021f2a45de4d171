"""The contract of `threeway.ledger`: what its interface does, and that nothing goes round it."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import threeway.ledger
from tests.support import ROOT, day
from threeway import LedgerBusyError, Resources, ThreewayError
from threeway.ledger import (
    Batch,
    Chain,
    Ingestion,
    Inputs,
    PastRuns,
    RunTransaction,
    all_events,
    all_runs,
    current_decisions,
    erase_keys,
    input_schema,
    later_events,
    public_view,
    reading,
    require_items,
    schema,
    standing_events,
    writing,
)
from threeway.sources.feeds import resolver_for, types_of
from threeway.sources.rows import Rows
from threeway.specs import load_spec

NO_WAIT = Resources(wait=0)
FOLDER = Path(threeway.ledger.__file__).parent
VERDICTS = {1: ("accept", "screen", None, None), 2: ("defer", "screen", "boundary", None)}


@pytest.fixture
def spec(project):
    return load_spec(project.define(items="id,score\na,0.9\nb,0.5\n").spec, None)


@pytest.fixture
def path(project, spec):
    """A ledger of one run, which accepted `a` and deferred `b`."""
    with transaction_on(project.ledger, spec, "run", day(1)) as transaction:
        write_first_run(transaction)
        transaction.ledger.commit()
    return project.ledger


@contextmanager
def transaction_on(path, spec, kind, as_of):
    with writing(path, spec.policy, NO_WAIT, create=True) as ledger:
        yield RunTransaction(ledger, spec, kind, as_of)


def write_first_run(transaction):
    ledger, spec = transaction.ledger, transaction.spec
    items, stored = spec.policy.items, input_schema(spec.policy, spec.policy.items)
    [file] = resolver_for(spec, ledger.database, {}).origins(
        items.name, items.source, required=True, types=types_of(stored.fields)
    )
    opened = file.opened(file.open([field.name for field in stored.fields]))
    rows = Rows(ledger.database, [opened], items.source, stored.fields)
    transaction.begin()
    Ingestion(ledger, 1, stored).store(Batch(rows, [1], lambda *_: False, False, True, None))
    events = "FROM (VALUES (1, 1, NULL, 0.9), (2, 2, NULL, 0.5)) _(item, verdict, detail, score)"
    transaction.add_first_events(lambda _: events, range(1, 3))
    transaction.tally(VERDICTS.get)
    transaction.seal()


def write_acceptance(transaction, key):
    standing, _ = standing_events(transaction.ledger, [(key,)])
    transaction.begin()
    transaction.add_later_events(
        f"""SELECT item, 1 AS verdict, 'checked' AS detail, score, decision AS previous,
        NULL AS deferred_earlier FROM {standing}"""
    )
    transaction.tally(VERDICTS.get)
    transaction.seal()


def accept(path, spec, key):
    with transaction_on(path, spec, "review", day(2)) as transaction:
        write_acceptance(transaction, key)
        transaction.ledger.commit()


def shown(ledger, view):
    return [(row["id"], row["decision"]) for row in public_view(ledger, view).to_pylist()]


def test_a_committed_run_is_read_back(path, spec):
    with reading(path, "d", NO_WAIT) as ledger:
        [record] = ledger.runs()
        assert (record.run, record.kind, record.events) == (1, "run", 2)
        assert record.totals == {"accept": 1, "reject": 0, "defer": 1}
        assert (ledger.seal_at(1), ledger.seal_at(2)) == (record.seal, None)
        assert ledger.text(record.spec_sha256) == spec.text
        assert PastRuns(ledger).policy(record).decides_like(spec.policy)
        assert shown(ledger, "decisions") == [("a", "accept"), ("b", "defer")]
        assert require_items(ledger, [("b",)]) == {("b",): 2}
        inputs = Inputs(ledger, spec.policy, 1).of_new_items(record.as_of)
        assert sorted(ledger.database.rows(f"SELECT key_1 FROM ({inputs})")) == [("a",), ("b",)]


def test_a_later_event_stands_and_the_past_is_kept(path, spec):
    accept(path, spec, "b")
    with reading(path, "d", NO_WAIT) as ledger:
        rows = ledger.database.rows
        assert shown(ledger, "decisions") == [("a", "accept"), ("b", "accept")]
        assert shown(ledger, "decision_log") == [("a", "accept"), ("b", "defer"), ("b", "accept")]
        assert rows(f"SELECT decision FROM {current_decisions(1)} WHERE item = 2") == [("defer",)]
        assert rows(f"SELECT event FROM {all_events()} ORDER BY 1") == [(1,), (2,), (3,)]
        assert rows(f"SELECT event, previous FROM {later_events()}") == [(3, "defer")]
        assert rows(f"SELECT run, accept FROM {all_runs()} ORDER BY 1") == [(1, 1), (2, 2)]
        assert Chain(ledger).breaches == []


def test_a_run_that_is_not_committed_is_undone(project, path, spec):
    before = project.contents()
    with transaction_on(path, spec, "review", day(2)) as transaction:
        write_acceptance(transaction, "b")
        assert transaction.ledger.latest().run == 2
    assert project.contents() == before


def test_a_first_run_that_is_not_committed_leaves_no_ledger(project, spec):
    with transaction_on(project.ledger, spec, "run", day(1)) as transaction:
        write_first_run(transaction)
    with pytest.raises(ThreewayError, match="no ledger"), reading(project.ledger, "d", NO_WAIT):
        pass


def test_a_reader_cannot_write(project, path, spec):
    before = project.contents()
    with reading(path, "d", NO_WAIT) as ledger:
        write_acceptance(RunTransaction(ledger, spec, "review", day(2)), "b")
        with pytest.raises(AssertionError):
            ledger.commit()
    assert project.contents() == before


def test_there_is_one_writer_at_a_time(path, spec):
    second = transaction_on(path, spec, "review", day(2))
    with transaction_on(path, spec, "review", day(2)), pytest.raises(LedgerBusyError), second:
        pass


def test_an_erasure_removes_the_item_and_leaves_the_chain_whole(path, spec):
    with transaction_on(path, spec, "erase", day(2)) as transaction:
        transaction.begin()
        erase_keys(transaction, [("b",)], all_evidence=False)
        transaction.seal()
        transaction.ledger.commit()
    with reading(path, "d", NO_WAIT) as ledger:
        chain = Chain(ledger)
        assert shown(ledger, "decision_log") == [("a", "accept")]
        assert (chain.breaches, chain.restated) == ([], {1: [2]})


def test_verification_finds_the_run_that_was_edited(project, path, spec):
    accept(path, spec, "b")
    project.tamper(f"UPDATE {schema.LATER_EVENTS} SET detail = 'forged'")
    with reading(path, "d", NO_WAIT) as ledger:
        [breach] = Chain(ledger).breaches
    assert (breach.run, breach.problem) == (2, "rows were changed, added or removed")


def test_every_export_is_there():
    assert [name for name in threeway.ledger.__all__ if not hasattr(threeway.ledger, name)] == []


@pytest.mark.parametrize(
    ("names", "spared"),
    [("Ledger, reading", {"threeway.sources.rows"}), ("RunTransaction, Ingestion, Inputs", set())],
)
def test_an_import_loads_only_what_it_needs(names, spared):
    code = f"import sys; from threeway.ledger import {names}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pyarrow", "numpy", *spared} & set(loaded)


def test_no_module_outside_the_folder_names_a_table():
    tables = "|".join([*schema.TABLES, *schema.NEW_TABLES, r"ledger_facts_\w*", "facts_table"])
    names = re.compile(rf"\b({tables}|(FIRST_|LATER_)?EVENTS|schema\.(NEW_)?TABLES)\b")
    modules = [
        module
        for package in ("pipelines", "dsl", "threeway_core")
        for module in (ROOT / package).rglob("*.py")
        if module.parent != ROOT / "pipelines" / "threeway" / "ledger"
    ]
    assert len(modules) > 100
    found = {
        str(module.relative_to(ROOT)): match[0]
        for module in modules
        if (match := names.search(module.read_text(encoding="utf-8")))
    }
    assert found == {}
