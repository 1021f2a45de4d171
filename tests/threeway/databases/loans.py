"""The table and the lines of a spec that the tests of databases share."""

TABLE = """CREATE TABLE loans (id text, score float, note text);
INSERT INTO loans VALUES ('a', 0.9, 'x'), ('b', 0.5, 'y'), ('c', 0.1, NULL)"""
CURRENT = 'output sql(env("DB"), "risk.decisions")'
CHANGES = 'output changes sql(env("DB"), "risk.events")'


def head(query="select * from loans", options="", clauses=""):
    return f'decision d\nitems rows = sql(env("DB"), """{query} """{options}) key id {clauses}\n'


def refusal(project, *words):
    """The message of a command that must stop and commit nothing."""
    before = project.contents()
    result = project.cli(*(words or ["run"]))
    assert result.exit_code == 2, result.output
    assert project.contents() == before
    return result.output
