"""No password is written in a spec, and none that a variable holds gets out."""

import pytest
from click.testing import CliRunner

from tests.postgres import PASSWORD
from tests.support import HEAD, SCREEN
from tests.threeway.databases.loans import CHANGES, CURRENT, TABLE, head, refusal
from threeway.cli import main
from threeway_core.secrets import masked

URL = "postgresql://ann:Ocelot5520@127.0.0.1:1/loans"


@pytest.mark.parametrize(
    "line",
    [
        f'evidence e = sql("{URL}", "e") key id',
        f'evidence e = sql(env("{URL}"), "e") key id',
        f'evidence e = sql({URL}, "e") key id',
        f'evidence e = sql("{URL}, "e") key id',
        f'let db = "{URL}"',
        f"# it was {URL}",
        'output sql("postgresql://ann:a/b@Ocelot5520@127.0.0.1:1/loans", "t")',
        'output sql("postgresql://127.0.0.1:1/loans?user=ann&password=Ocelot5520", "t")',
        'output sql("host=127.0.0.1 port=1 password=\'an Ocelot5520\'", "t")',
        'output sql("password=Ocelot5520 host=127.0.0.1 port=1", "t")',
        'output sql("postgresql://ann:an Ocelot5520@127.0.0.1:1/loans", "t")',
        'output sql("postgresql://ann:12/Ocelot5520@127.0.0.1:1/loans", "t")',
        'output sql("postgresql://a!n:Ocelot5520@127.0.0.1:1/loans", "t")',
        'output sql("postgresql://127.0.0.1:1/loans?user=a n&password=Ocelot5520", "t")',
        'output sql("host = 127.0.0.1 port = 1 password = Ocelot5520", "t")',
        'output sql("sslpassword=Ocelot5520 host=127.0.0.1 port=1", "t")',
    ],
)
def test_a_password_in_a_spec_is_an_error_that_does_not_repeat_it(project, line):
    project.define(f"{line}\n{SCREEN}", "id,score\na,0.9\n")
    assert "d.3wd:3:" in (message := refusal(project))
    assert 'env("NAME")' in message
    for words in ["run"], ["run", "--json"], ["check"], ["check", "--json"], ["fmt", "--check"]:
        assert "Ocelot" not in project.cli(*words).output


def test_a_password_in_a_setting_a_profile_or_an_argument_is_refused_too(project):
    project.define(f'let db = "x"\n{SCREEN}', "id,score\na,0.9\n")
    project.write("threeway.toml", f'[profiles.p.d]\nsources.rows = \'sql("{URL}", "t")\'\n')
    for words in ["--set", f"db={URL}"], ["--source", f"rows={URL}"], ["--profile", "p"]:
        assert "Ocelot" not in refusal(project, "run", *words)
    words = ["init", f'sql("{URL}", "t")', "--decision", "x", "--good", "y"]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert (result.exit_code, "Ocelot" in result.output) == (2, False)


@pytest.mark.parametrize(
    "address",
    [
        'concat("postgresql://ann:", "x", "@127.0.0.1:1/loans")',
        '"""postgresql://ann:a"b@127.0.0.1:1/loans"""',
    ],
)
def test_a_password_that_the_text_does_not_show_is_refused(project, address):
    assert "holds a password" in refusal(project.define(f'{SCREEN}output sql({address}, "t")'))


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ann@host:5432/loans",
        "postgresql://host:5432/loans?user=ann@corp",
        "# postgresql://host:5432/loans is ann@corp's",
        "https://example.org:8080/@ann",
        "sql(db, \"select * from t where host = 'a' and password = 'b'\")",
        "select * from t where user = 'a' and password = ''",
        'reject when regexp_matches(link, "https://.*:.*@")',
        'reject when password = "x"',
    ],
)
def test_what_is_no_password_is_left_as_it_is(text):
    assert masked(text) == text


def test_env_is_only_for_an_address(project):
    project.define(f'let cut = env("CUT")\n{SCREEN}', head=HEAD)
    assert "only the database of `sql(…)`" in refusal(project)


@pytest.mark.parametrize(
    "value",
    [
        "postgresql://ann:Oce%lot5520@127.0.0.1:1/loans",
        "postgresql://ann:Oce/lot5520@127.0.0.1:1/loans",
        "postgresql://ann:Oce@lot5520@127.0.0.1:1/loans",
        "postgresql://ann:Oce?lot5520@127.0.0.1:1/loans",
        "postgresql://127.0.0.1:1/loans?password=Oce&lot5520",
        "postgresql:/ann:Ocelot5520@127.0.0.1:1/loans",
        "host=127.0.0.1 port=1 password=Oce lot5520",
        "nodriver://ann:Ocelot5520@127.0.0.1:1/loans",
        "Ocelot5520",
    ],
)
def test_no_piece_of_a_malformed_address_is_shown(project, monkeypatch, value):
    monkeypatch.setenv("DB", value)
    for spec in (head(), SCREEN), (HEAD, SCREEN + CURRENT):
        message = refusal(project.define(spec[1], "id,score\na,0.9\n", spec[0]))
        assert "$DB" in message
        assert "Oce" not in message
        assert "lot5520" not in message


def test_the_password_reaches_no_file_no_message_and_no_server(pg, project, prefect_server):
    pg.psql(TABLE)
    project.define(f"{SCREEN}{CURRENT}\n{CHANGES}", head=head())
    said = ""
    for url, status in (pg.url, 0), (pg.url.replace("test_", "none_"), 2):
        process = project.start("run", env=prefect_server.environment | {"DB": url})
        said += "".join(process.communicate())
        assert process.returncode == status, said
    assert prefect_server.find("flow_runs")
    for words in ["report", "--out", project.folder / "r.html"], ["status"], ["explain", "a"]:
        result = project.cli(*words)
        assert result.exit_code == 0
        said += result.output
    said += repr(project.contents()) + repr(pg.psql("SELECT * FROM risk.threeway_outputs"))
    files = [path.read_bytes() for path in project.folder.rglob("*") if path.is_file()]
    assert PASSWORD.encode() not in b"".join([said.encode(), *files, prefect_server.stored_bytes()])
