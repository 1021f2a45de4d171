"""Sources in buckets, against servers on loopback."""

import gzip
import io
import os
import subprocess
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import threeway
from tests.buckets import KEY, SECRET, TOKEN, only_s3
from tests.support import SCREEN
from threeway import DataError, ThreewayError
from threeway.service import watch
from threeway.sources.connectors.protocol import OutageError
from threeway_dsl import parse

BLOCKED = "stage block { reject when arrived(blocked) }\n"


def define(project, bucket, key="in/*.csv", body=SCREEN, mode=""):
    head = f'decision d\nitems rows = file("{bucket.url}/{key}") key id {mode}\n'
    return project.define(body, head=head)


def with_blocklist(project, url, mode=""):
    body = f'evidence blocked = file("{url}") key id {mode}\n{BLOCKED}{SCREEN}'
    return project.define(body, "id,score\na,0.9\n")


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_glob_reads_every_page_and_format_and_only_what_it_names(project, bucket):
    for n in range(7):
        bucket.put(f"in/day=2026-03-0{n + 1}/part.parquet", parquet(id=[f"k{n}"], score=[0.9]))
    bucket.put("in/day=2026-03-08/a [1] #ü+%41.CSV.gz", gzip.compress(b"id,score\nodd,0.1\n"))
    for key in ("in/.hidden.csv", "in/_temporary/0/x.csv", "in/_SUCCESS", "inbox/x.csv"):
        bucket.put(key, "id,score\nstray,0.9\n")
    define(project, bucket, "in/**/*", 'stage old { defer when day < "2026-03-03" }\n' + SCREEN)
    assert project.run(9).totals == {"accept": 5, "reject": 1, "defer": 2}
    assert bucket.scheme != "s3" or any("continuation-token" in one for one in bucket.requests)


def test_an_unchanged_object_is_not_fetched_again_and_replay_needs_none(project, bucket, tmp_path):
    bucket.put("in/1.csv", "id,score\na,0.5\n")
    bucket.put("in/2.csv", "id,score\nb,0.5\n")
    define(project, bucket).run(1)
    assert bucket.fetched() == ["in/1.csv", "in/2.csv"]
    os.environ["XDG_CACHE_HOME"] = str(tmp_path / "another container")
    project.run(2)
    assert bucket.fetched() == []
    bucket.put("in/2.csv", "id,score\nb,0.1\n")  # the same size, and within the same second
    bucket.put("in/3.csv", "id,score\nc,0.9\n")
    project.run(3)
    assert bucket.fetched() == ["in/2.csv", "in/3.csv"]
    assert project.decisions() == {"a": "defer", "b": "reject", "c": "accept"}
    bucket.fail(bool, "drop")
    project.assert_sound()
    assert bucket.requests == []


@only_s3
def test_an_edit_fetches_what_it_must_read_again_and_a_copy_counts_once(project, bucket):
    for key in ("in/march.csv", "in/march (1).csv"):
        bucket.put(key, "id,score,age\na,0.5,17\n")
    assert define(project, bucket).run(1).sources[0].identical == [f"{bucket.url}/in/march (1).csv"]
    bucket.fetched()
    define(project, bucket, body="stage young { reject when age < 18 }\n").run(2)
    assert (bucket.fetched(), project.decisions()) == (["in/march.csv"], {"a": "reject"})


def test_a_missing_bucket_is_no_empty_source(project, bucket):
    with pytest.raises(DataError, match=f"there is no bucket {bucket.scheme}://absent"):
        with_blocklist(project, f"{bucket.scheme}://absent/lists/*.csv").run()
    assert project.contents() is None


@pytest.mark.parametrize("refused", ["is_listing", "is_download"])
def test_a_refusal_is_an_error_that_quotes_no_credential(project, bucket, refused, caplog):
    bucket.put("lists/1.csv", "id\na\n")
    bucket.fail(getattr(bucket, refused), 403)
    with_blocklist(project, f"{bucket.url}/lists/*.csv")
    for command in ("run", "check"):
        result = project.cli(command)
        assert result.exit_code == 2
        assert "cannot be read: the store refused" in result.output
        assert not any(one in result.output + caplog.text for one in (KEY, SECRET, TOKEN))
    assert project.contents() is None


@only_s3
@pytest.mark.parametrize("fault", [403, "drop"])
def test_a_listing_that_breaks_off_is_no_shorter_snapshot(project, bucket, fault):
    for n in range(5):
        bucket.put(f"in/{n}.csv", f"id,score\nk{n},0.5\n")
    define(project, bucket, mode="snapshot").run(1)
    before = project.contents()
    bucket.fail(lambda request: "continuation-token" in request, fault)
    with pytest.raises(DataError, match=r"refused|did not answer in full") as raised:
        project.run(2)
    assert isinstance(raised.value, OutageError) == (fault == "drop")  # which `serve` tries again
    assert project.contents() == before


@pytest.mark.parametrize("fault", ["drop", "cut", 503])
def test_a_download_that_fails_once_is_tried_again(project, bucket, fault):
    bucket.put("in/1.csv", "id,score\n" + "".join(f"k{n},0.9\n" for n in range(1000)))
    bucket.fail(bucket.is_download, fault, times=1)
    assert define(project, bucket).run().totals["accept"] == 1000


@only_s3
def test_an_object_that_is_replaced_during_its_download_is_not_read(project, bucket):
    bucket.put("in/1.csv", "id,score\na,0.9\n")
    bucket.fail(bucket.is_download, lambda: bucket.put("in/1.csv", "id,score\na,0.1\n"), times=1)
    with pytest.raises(DataError, match="changed while it was being read"):
        define(project, bucket).run()
    assert project.run().totals["reject"] == 1


@only_s3
def test_absent_is_unknown_until_the_folder_is_known_to_be_empty(project, bucket):
    with_blocklist(project, f"{bucket.url}/lists/*.csv").run(1)
    assert project.decisions("reason") == {"a": "missing: arrived(blocked)"}
    bucket.put("lists/.keep", "")
    assert project.run(2).totals["accept"] == 1
    bucket.remove("lists/.keep")
    with pytest.raises(DataError, match=r"there is no file .*`\.keep`"):
        with_blocklist(project, f"{bucket.url}/lists/*.csv", "snapshot").run(3)


@only_s3
def test_objects_may_be_removed_once_read_but_a_new_path_must_have_some(project, bucket):
    define(project, bucket)
    for number, key in enumerate("ab"):
        bucket.put(f"in/{key}.csv", f"id,score\n{key},0.5\n")
        project.run(2 * number + 1)
        bucket.remove(f"in/{key}.csv")
        project.run(2 * number + 2)
    assert project.decisions() == {"a": "defer", "b": "defer"}
    with pytest.raises(DataError, match="earlier runs had this source"):
        define(project, bucket, "inn/*.csv").run(5)


@only_s3
@pytest.mark.parametrize(
    ("key", "complaint"),
    [("blocklst.csv", "did you mean `blocklist.csv`"), ("lists", "is a folder")],
)
def test_a_slip_in_a_name_stops_the_run(project, bucket, key, complaint):
    bucket.put("blocklist.csv", "id\na\n")
    bucket.put("lists/1.csv", "id\na\n")
    with pytest.raises(DataError, match=complaint):
        with_blocklist(project, f"{bucket.url}/{key}").run()


@pytest.mark.parametrize(
    "url", [f"s3://{KEY}:{SECRET}@b/x.csv", f"gs://b/x.csv?X-Goog-Signature={SECRET}"]
)
def test_credentials_in_a_url_are_refused_unquoted(project, url):
    given = project.define(items="id,score\n").cli("run", "--source", f"rows={url}")
    for result in given, with_blocklist(project, url).cli("run"):
        assert result.exit_code == 2
        assert "takes no credentials" in result.output or "this is a password" in result.output
        assert SECRET not in result.output


@only_s3
def test_a_key_that_the_library_would_quote_is_not_shown(project, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", f"{TOKEN}\n")  # as a mounted secret may end
    result = define(project, bucket).cli("run")
    assert (result.exit_code, TOKEN in result.output) == (2, False)


def test_a_missing_library_gives_the_install_line(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(ThreewayError, match=r"pip install 'threeway-decisions\[s3\]'"):
        with_blocklist(project, "s3://b/x.csv").run()


@only_s3
@pytest.mark.parametrize("command", ["run", "check"])
def test_erase_reaches_the_copies_of_a_killed_command(project, bucket, command, monkeypatch):
    temporary = project.write("tmp/.keep", "").parent
    bucket.put("in/1.csv", "id,score,note\nOcelot,0.5,Margay\n")
    define(project, bucket).run(1)
    assert b"Margay" not in everything_in(project.folder)
    bucket.put("in/2.csv", "id,score,note\nOcelot,0.4,Margay\n")
    listings, killed = [], threading.Event()

    def is_after_the_download(request):
        listings.extend([request] * bucket.is_listing(request))
        return len(listings) > 1

    bucket.fail(is_after_the_download, lambda: (process.kill(), killed.set()))
    process = project.start(command, env=os.environ | {"TMPDIR": str(temporary)})
    process.communicate()
    assert killed.wait(5)
    assert b"Margay" in everything_in(project.folder)
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    threeway.erase(project.spec, "Ocelot")
    left = everything_in(project.folder)
    assert not any(text.encode() in left for text in ("Margay", "Ocelot", KEY, SECRET))


@only_s3
def test_check_and_init_read_a_bucket(project, bucket, monkeypatch):
    rows = "".join(f"k{n},{n % 50},{'ok' if n % 50 > 20 else 'bad'}\n" for n in range(200))
    bucket.put("past/cases.csv", f"id,years,outcome\n{rows}")
    monkeypatch.chdir(project.folder)
    first = threeway.init(f"{bucket.url}/past/*.csv", decision="outcome", good="ok")
    assert (first.path, first.attributes) == ("past.3wd", ["years"])
    assert sum(threeway.run(first.path).totals.values()) == 200
    [error] = threeway.check(define(project, bucket, "past/*.csv").spec).errors
    assert "past/cases.csv has no column `score`" in error.message


def test_the_watch_sees_new_objects_by_listing_alone(project, bucket, monkeypatch):
    monkeypatch.setattr(watch, "_REMOTE_POLL_SECONDS", 0)
    monkeypatch.setattr(watch, "_REST", 0)
    spec = parse(define(project, bucket).spec.read_text(), str(project.spec))
    watcher, seen = watch.Watch(spec, {}), []
    for key, content in [
        ("in/.keep", "-"),
        ("in/1.csv", "a"),
        ("in/1.csv", "b"),
        ("in/2.csv", "b"),
    ]:
        seen.append(watcher.look())
        assert watcher.look() == seen[-1]
        bucket.put(key, content)
        assert watcher.look() not in seen
    last = watcher.look()
    bucket.put("in/notes.txt", "-")
    assert (watcher.look(), bucket.fetched()) == (last, [])


def test_a_local_run_loads_no_client(project):
    script = (
        "import sys, threeway; threeway.run(sys.argv[1])\n"
        "assert not {'s3fs', 'gcsfs', 'fsspec', 'botocore'} & set(sys.modules)"
    )
    spec = project.define(items="id,score\n").spec
    assert subprocess.run([sys.executable, "-c", script, spec]).returncode == 0
