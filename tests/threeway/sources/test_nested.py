"""Nested fields and lists, in JSON and in Parquet; Hive folders; and files with no header."""

import json
from fractions import Fraction
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import threeway
from tests.oracle import expressions
from tests.support import SCREEN
from tests.threeway.sources.reading import workbook
from threeway import DataError, ThreewayError
from threeway_dsl import formatted

each_format = pytest.mark.parametrize("ending", ["jsonl", "parquet"])


def write(project, name, records):
    path = project.write(name, "".join(json.dumps(record) + "\n" for record in records))
    if name.endswith(".parquet"):
        pq.write_table(pa.table(pa.array(records)), path)


def define(project, ending, records, body, key="id", options=""):
    write(project, f"rows.{ending}", records)
    head = f'decision d\nitems rows = file("rows.{ending}"{options}) key {key}\n'
    return project.define(body, head=head)


def rule(condition):
    return f"stage s {{\n accept when {condition}\n reject when true\n}}\n"


def random_record(random, number):
    def some(**fields):
        kept = {name: value for name, value in fields.items() if random.random() < 0.85}
        return kept if random.random() < 0.9 else None

    def listed(*choices):
        return random.choice([None, *([random.choices(choices, k=n) for n in (0, 1, 2, 3)])])

    home = some(years=random.choice([0, 1, 3]), codes=listed(1, 2, 3, None))
    who = some(age=random.choice([17, 18, 40, None]), home=home)
    return {"id": f"k{number}", "who": who, "tags": listed("pep", "vip", "a, [b]", 'q"', None)}


def flat(value, path=""):
    if not isinstance(value, dict):
        return {path[1:]: Fraction(value) if isinstance(value, int) else value}
    return {k: v for name in value for k, v in flat(value[name], f"{path}.{name}").items()}


TAGS, CODES, YEARS = (("column", name) for name in ("tags", "who.home.codes", "who.home.years"))
CONDITIONS = [
    (">=", ("column", "who.age"), ("number", "18")),
    ("is null", YEARS),
    ("not", ("has", TAGS, ("text", "pep"))),
    ("has", TAGS, ("text", "a, [b]")),
    ("has", CODES, YEARS),
    ("not", ("has", CODES, ("+", YEARS, ("number", "1")))),
    (">", ("length", TAGS), ("number", "1")),
    ("=", ("length", CODES), YEARS),
]


@each_format
@pytest.mark.parametrize("condition", CONDITIONS, ids=expressions.text)
def test_decisions_are_the_oracles(project, ending, condition):
    random = Random(1)
    records = [random_record(random, number) for number in range(300)]
    define(project, ending, records, rule(expressions.text(condition))).run()
    answers = {True: "accept", False: "reject", None: "defer"}
    expected = {one["id"]: answers[expressions.value(condition, flat(one))] for one in records}
    assert {"accept", "reject"} <= set(expected.values())
    assert project.decisions() == expected


@each_format
def test_only_the_fields_that_are_read_are_stored(project, ending):
    def records(name):
        return [{"ref": {"no": 42}, "Who": {"Home Town": {"size": 5}, "name": name}}]

    size = "who.`home town`.size"
    body = f'stage s {{ defer when {size} < 9 }}\noutput file("o.csv") with [{size}]'
    define(project, ending, records("Ocelot"), body, key="ref.no").run(1)
    write(project, f"rows.{ending}", records("Margay"))
    project.run(2)
    assert project.query('SELECT "ref.no", run FROM decision_log') == [("42", 1)]
    assert "Ocelot" not in str(project.contents())
    assert (project.folder / "o.csv").read_text().splitlines()[0].endswith(",who.home town.size")
    assert "who.home town.size = 5" in project.cli("explain", "42").stdout.replace("`", "")
    project.assert_sound()


def test_the_names_of_sources_and_stages_win(project):
    own = {"bureau": {"report": {"rating": 1}}, "first": {"score": 1}, "link": {"to": "x"}}
    report = [{"k": {"id": "x"}, "at": {"n": n}, "report": {"rating": n}} for n in (2, 1)]
    write(project, "bureau.jsonl", report)
    body = """evidence bureau = file("bureau.jsonl") key k.id on link.to latest by at.n
        column bureau.report.rating: number
        stage first { evaluate 2
          accept > 5 }
        """
    ours = "rows.bureau.report.rating = 1 and rows.first.score = 1"
    body += rule(f"bureau.report.rating = 2 and first.score = 2 and {ours}")
    assert define(project, "jsonl", [{"id": "a", **own}], body).run().totals["accept"] == 1


@each_format
@pytest.mark.parametrize(
    ("who", "complaint"),
    [
        ({"debts": 1}, r"(?s)has no column `who.debt`.*did you mean `who.debts`"),
        ([{"debt": 1}], "`who` holds a list"),
        ("debt", "`who` holds text"),
        (5, "`who` holds (a number|single values)"),
    ],
)
def test_a_field_that_cannot_be_there_is_not_empty(project, ending, who, complaint):
    define(project, ending, [{"id": "a", "who": who}], rule("who.debt is null"))
    assert threeway.check(project.spec).errors
    with pytest.raises(ThreewayError, match=complaint):
        project.run()


def test_a_field_is_read_in_any_case_but_not_twice(project):
    records = [{"id": "a", "who": {"age": 1}}, {"id": "b", "WHO": {"Age": 1}}]
    assert define(project, "jsonl", records, rule("who.age = 1")).run().totals["accept"] == 2
    write(project, "rows.jsonl", [{"id": "c", "who": {"age": 1, "AGE": 2}}])
    with pytest.raises(DataError, match="the same field twice"):
        project.run(2)


def test_a_field_that_one_file_or_one_day_lacks_is_empty(project):
    write(project, "in/1.jsonl", [{"id": "a", "who": {"age": 1}}])
    write(project, "in/2.jsonl", [{"id": "b", "who": {"name": "B"}}])
    project.write("in/3.csv", "id,who.age\nc,1\n")
    project.define(rule("who.age = 1"), head='decision d\nitems rows = file("in/*") key id\n').run()
    write(project, "in/4.jsonl", [{"id": "d", "who": {"name": "D"}}])
    project.run(2)
    for file in project.folder.glob("in/*"):
        file.unlink()
    write(project, "in/5.jsonl", [{"id": "e", "who": None}])
    project.run(3)
    assert project.decisions() == dict.fromkeys("ac", "accept") | dict.fromkeys("bde", "defer")


@pytest.mark.parametrize("is_read_first", [True, False])
def test_a_file_of_empty_objects_vouches_for_no_field(project, is_read_first):
    project.define(rule("who.debt is null"), head='decision d\nitems r = file("in/*") key id\n')
    write(project, "in/1.jsonl", [{"id": "a", "who": None}])
    if is_read_first:
        project.run()
    write(project, "in/2.jsonl", [{"id": "b", "who": {"debts": 1}}])
    with pytest.raises(ThreewayError, match=r"did you mean `who\.debts`"):
        project.run()


def test_maps_json_as_text_and_frames_have_fields(project):
    frame = pa.table(
        {
            "id": ["a"],
            "m": pa.array([[("x", 1)]], pa.map_(pa.string(), pa.int64())),
            "j": ['{"y": {"z": 2}, "tags": ["t"]}'],
            "t": [{"it's": 3}],
        }
    )
    project.define(rule("m.x = 1 and j.y.z = 2 and has(j.tags, 't') and t.`it's` = 3"))
    assert project.run(sources={"rows": frame}).totals["accept"] == 1


@each_format
@pytest.mark.parametrize(
    ("tags", "complaint"),
    [(["PEP"], "spells in another case"), ("pep", "is not a list"), ({"a": "pep"}, "not a list")],
)
def test_what_only_looks_like_no_match_stops_or_holds(project, ending, tags, complaint):
    records, body = [{"id": "a", "tags": tags}], rule('not has(tags, "pep")')
    with pytest.raises(DataError, match=complaint):
        define(project, ending, records, body).run()
    define(project, ending, records, body, options=', on_error: "hold"').run()
    assert project.decisions("reason") == {"a": "invalid: tags"}


@pytest.mark.parametrize(("declared", "length"), [("", 2), ("column note: text\n", 10)])
def test_length_counts_characters_of_declared_text(project, declared, length):
    project.define(declared + rule(f"length(note) = {length}"), 'id,note\na,"[""a"", ""b""]"\n')
    assert project.run().totals["accept"] == 1


@pytest.mark.parametrize(
    ("condition", "complaint"),
    [
        ('has(tags, "a") and tags = "a"', "a list"),
        ("has(tags, true)", "expected text"),
        ('has("a", "a")', "expected a list"),
        ("length(n) > 1 and n > 1 + 1", "used as text"),
    ],
)
def test_a_list_is_a_type(project, condition, complaint):
    [error] = threeway.check(project.define(rule(condition)).spec).errors
    assert complaint in error.message


def test_tests_and_fmt_take_paths_and_lists(project):
    table = 'test "t" {\na . b.c|codes|expect\n1|[ 1,-2 ]|accept\n1|[]|reject\n1|null|defer\n}\n'
    project.define(rule("a.b.c = 1 and has(codes, -2)") + table)
    assert project.cli("test").exit_code == 0
    assert "    a.b.c | codes   | expect\n    1     | [1, -2] | accept\n" in formatted(table)


@each_format
@pytest.mark.parametrize("has_key", [True, False])
def test_init_learns_from_fields(project, ending, has_key, monkeypatch):
    records = [
        {"who": {"job": {"years": n % 50}}, "tags": ["a"] * (n % 2), "end": {"ok": n % 50 > 20}}
        | ({"ref": {"id": f"k{n}"}} if has_key else {})
        for n in range(200)
    ]
    write(project, f"past.{ending}", records)
    monkeypatch.chdir(project.folder)
    first = threeway.init(f"past.{ending}", decision="end.ok", good="true")
    assert (first.attributes, first.key) == (["who.job.years"], "ref.id" if has_key else None)
    assert "list" in first.left_out["tags"]
    totals = threeway.run(first.path).totals
    assert min(totals["accept"], totals["reject"]) > 50


def test_hive_folders_are_columns_unless_the_file_has_its_own(project):
    project.write("in/region=north%20sea/1.csv", "id\na\n")
    project.write("in/region=south/2.csv", "id\nb\n")
    project.write("in/region=__HIVE_DEFAULT_PARTITION__/3.csv", "id\nc\n")
    project.write("in/region=south/4.csv", "id,region\nd,north sea\n")
    head = 'decision d\nitems rows = file("in/**/*.csv") key id\n'
    assert threeway.check(project.define(rule('region = "north sea"'), head=head).spec).errors == []
    project.run()
    assert project.decisions() == {"a": "accept", "b": "reject", "c": "defer", "d": "accept"}


@pytest.mark.parametrize(("kept", "total"), [("true", 5), ("branch != 'x'", 10)])
def test_identical_files_are_copies_unless_their_folders_are_read(project, kept, total):
    for branch in ("north", "south"):
        project.write(f"debts/branch={branch}/all.csv", "id,owed\na,5\n")
    select = f"select id, sum(owed) as owed from d where {kept} group by id"
    evidence = f'evidence e = query("{select}", d: file("debts/*/*.csv")) key id\n'
    assert project.define(evidence + rule(f"e.owed = {total}"), "id\na\n").run().totals["accept"]


@pytest.mark.parametrize(
    ("select", "day"),
    [
        ("select * from d", "7"),
        ("select id, max(day) as day from d group by id", "7"),
        ("select d.id, d.day from d join other on d.id = other.id", "7"),
        ("select id, day from d join other using (id)", "9"),
        ("select id, n as day from d where day = '8'", "8"),
        ("select id, who ->> 'day' as day from d", "6"),
    ],
)
def test_a_folder_takes_no_name_that_a_query_means_otherwise(project, select, day):
    write(project, "in/day=7/1.jsonl", [{"id": "a", "n": "8", "who": {"day": "6"}}])
    project.write("other.csv", "id,day\na,9\n")
    other = ', other: file("other.csv")' * ("other" in select)
    evidence = f'evidence e = query("{select}", d: file("in/*/*.jsonl"){other}) key id\n'
    assert project.define(evidence + rule(f'e.day = "{day}"'), "id\na\n").run().totals["accept"]


def headless(project, name, content):
    project.write(name, content)
    head = f'decision d\nitems rows = file("{name}", columns: ["id", "score"]) key id\n'
    return project.define(SCREEN, head=head)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", "a,0.9\nb,0.1\n"),
        ("r.csv", "\ufeffa;0.9\r\n\r\nb;0.1\r\n"),
        ("r.txt", "a\t0.9\nb\t0.1\n".encode("utf-16")),
        ("r.xlsx", workbook(one=[("a", 0.9), ("b", 0.1)])),
    ],
    ids=range(4),
)
def test_columns_names_those_of_a_file_with_no_header(project, name, content):
    headless(project, name, content).run()
    assert project.decisions() == {"a": "accept", "b": "reject"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("a,0.9,x\n", "has 3 cells, but `columns` names 2"),
        ("id,score\na,0.9\n", "has a header of its own"),
        ("a;0,9\n", "not clear what separates"),
        ("a,0.9\nb\n", "line 2"),
        ("a,high\n", "line 1, column `score`"),
        ("", "is empty"),
    ],
)
def test_a_file_that_does_not_fit_its_columns_stops(project, content, complaint):
    with pytest.raises(DataError, match=complaint):
        headless(project, "r.csv", content).run()


def test_a_column_of_json_gives_its_strings_without_quotes_and_its_nulls_as_missing(project):
    define(project, "parquet", [{"id": 0}], rule('state != "blocked"'))
    states = pa.array(['"blocked"', "null", '"fine"'], pa.json_())
    pq.write_table(pa.table({"id": list("abc"), "state": states}), project.folder / "rows.parquet")
    project.run()
    assert project.decisions() == {"a": "reject", "b": "defer", "c": "accept"}
