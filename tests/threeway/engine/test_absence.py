"""Evidence that is not there is unknown, and a source that vanishes stops the run."""

import shutil

import pytest

import threeway

GUARDS = {
    "arrived(blocked)": "missing: arrived(blocked)",
    "coalesce(blocked.level, 0) > 0": "missing: blocked.level",
    "blocked.level is not null": "missing: blocked.level",
}


def guarded(project, source, guard="arrived(blocked)", more=""):
    body = f"evidence blocked = {source} key id {more}\n"
    return project.define(
        f"{body}stage p {{\n reject when {guard}\n accept when true\n}}\n", "id\na\n"
    )


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize(
    "source", ['file("lists/*.csv")', 'query("select * from l", l: file("lists/*.csv"))']
)
def test_nothing_gets_past_evidence_until_its_folder_is_there(project, source, guard):
    assert not guarded(project, source, guard).run(1).sources[1].found
    assert project.decisions("decision, reason") == {"a": ("defer", GUARDS[guard])}
    (project.folder / "lists").mkdir()
    assert project.run(2).sources[1].matched == 0
    assert project.decisions() == {"a": "accept"}
    project.assert_sound()


@pytest.mark.parametrize(
    ("source", "there"),
    [
        ('file("list.csv")', {}),
        ('file("list.csv")', {"list.csv": ""}),
        ('file("list.csv")', {"list.csv.tmp": "id\n", "list-2026-03-01.csv": "id\n"}),
        ('file("list_2.csv")', {"list_1.csv": "id\n", ".list_2.csv": "id\n"}),
        ('file("zz-*.csv")', {}),
        ('file("lists/*.csv")', {"lists/all.xlsx": ""}),
        ('file("lists/*.csv")', {"lists/all.zip": ""}),
        ('file("lists/*.csv")', {"lists/2026/all.csv": "id\n"}),
        ('file("data/*/lsits/*.csv")', {"data/2026/lists/all.csv": "id\n"}),
        ('table("bank.duckdb", "list")', {}),
        ('query("from a join b using (id)", a: file("items.csv"), b: file("b/*"))', {"b/.x": ""}),
    ],
)
def test_what_has_not_come_holds_the_item(project, source, there):
    for name, content in there.items():
        project.write(name, content)
    guarded(project, source).run(1)
    assert project.decisions() == {"a": "defer"}


def test_a_condition_that_the_rest_settles_does_not_wait(project):
    guarded(project, 'file("list.csv")', 'id = "z" and arrived(blocked)').run(1)
    assert project.decisions() == {"a": "accept"}


@pytest.mark.parametrize(
    ("path", "there", "near"),
    [
        ("blocklst.csv", "blocklist.csv", "blocklist.csv"),
        ("blocklist.csv", "Blocklist.CSV", "Blocklist.CSV"),
        ("blocklist.csv", "blocklist.xlsx", "blocklist.xlsx"),
        ("blocklist.cvs", "blocklist.csv", "blocklist.csv"),
        ("block_list.csv", "blocklist.csv", "blocklist.csv"),
        ("buraeu/*.csv", "bureau/1.csv", "bureau"),
        ("blocklst-*.csv", "blocklist-1.csv", "blocklist-1.csv"),
    ],
)
def test_a_near_name_stops_the_run(project, path, there, near):
    project.write(there, "id\na\n")
    guarded(project, f'file("{path}")')
    for command in ("run", "check"):
        result = project.cli(command)
        assert (result.exit_code, f"did you mean `{near}`?" in result.output) == (2, True)
    assert not project.ledger.exists()


def test_another_source_of_the_spec_is_no_near_name(project):
    project.write("bureau_a.csv", "id\n")
    other = '\nevidence other = file("bureau_a.csv") key id'
    assert guarded(project, 'file("bureau_b.csv")', more=other).run(1).totals["defer"] == 1


def test_a_url_and_a_broken_link_stop_the_run(project):
    with pytest.raises(threeway.DataError, match="is a URL") as raised:
        guarded(project, 'file("https://bucket/*.csv?signature=secret")').run(1)
    assert "secret" not in str(raised.value)
    (project.folder / "lists").mkdir()
    (project.folder / "lists/1.csv").symlink_to("unmounted")
    for path in ("lists/*.csv", "lists/1.csv"):
        with pytest.raises(threeway.DataError, match=r"1\.csv cannot be read"):
            guarded(project, f'file("{path}")').run(1)


@pytest.mark.parametrize("folder", ["in", "ev"])
def test_a_folder_that_has_vanished_fires_no_deadline(project, folder):
    head = 'decision d\nitems a = file("in/*.csv") key id\nevidence e = file("ev/*.csv") key id\n'
    project.write("in/1.csv", "id\na\n")
    project.write("ev/1.csv", "id,r\nz,1\n")
    project.define(
        "stage p {\n accept when e.r > 0\n}\nresolve {\n after 7 days: reject\n}\n", head=head
    ).run(1)
    shutil.rmtree(project.folder / folder)
    with pytest.raises(threeway.DataError, match="there is no folder"):
        project.run(9)
    assert project.decisions() == {"a": "defer"}
    (project.folder / folder).mkdir()
    assert project.run(9).totals["reject"] == 1


def test_only_an_incremental_file_may_be_removed_once_read(project):
    path = project.write("list.csv", "id\nb\n")
    guarded(project, 'file("list.csv")').run(1)
    path.unlink()
    with pytest.raises(threeway.DataError, match="add `incremental`"):
        project.run(2)
    guarded(project, 'file("list.csv")', more="incremental").write("items.csv", "id\nb\n")
    project.run(2)
    assert project.decisions()["b"] == "reject"
    with pytest.raises(threeway.DataError, match="correct the path"):
        guarded(project, 'file("other.csv")', more="incremental").run(3)
