"""Outputs in buckets, against servers on loopback; and `{date}`, there and on disk."""

import csv
import io
import shutil

import pytest

import threeway
from tests.buckets import only_s3
from tests.support import SCREEN, Project, day
from threeway import ThreewayError


def define(project, *outputs, items="id,score\na,0.9\nb,0.5\n"):
    return project.define(SCREEN + "".join(f"output {one}\n" for one in outputs), items)


def decisions_in(content):
    return {row["id"]: row["decision"] for row in csv.DictReader(io.StringIO(content.decode()))}


def shown(bucket):
    return [key for key in bucket.keys() if "/." not in f"/{key}"]  # noqa: SIM118


def test_each_format_is_written_and_then_known_for_our_own(project, bucket):
    keys = [f"out/now.{ending}" for ending in ("csv", "jsonl", "parquet", "xlsx")]
    define(project, *(f'file("{bucket.url}/{key}")' for key in keys)).run(1)
    project.write("items.csv", "id,score\nb,0.1\n")
    project.run(2)
    assert shown(bucket) == keys
    assert decisions_in(bucket.get(keys[0])) == {"a": "accept", "b": "reject"}
    assert list(project.folder.glob(".*.pending")) == []


@only_s3
def test_a_date_is_the_runs_day_in_the_specs_zone(project, bucket):
    outputs = f'file("{bucket.url}/day={{date}}/all.csv")', 'file("out/{date}.csv")'
    define(project, *outputs)
    project.write("d.3wd", project.spec.read_text() + 'timezone "Asia/Tokyo"\n')
    for time in ("2026-03-01T10:00Z", "2026-03-01T14:00Z", "2026-03-01T16:00Z"):
        threeway.run(project.spec, as_of=time)
    assert shown(bucket) == ["day=2026-03-01/all.csv", "day=2026-03-02/all.csv"]
    assert sorted(one.stem for one in project.folder.glob("out/2*")) == [day(1), day(2)]


@pytest.mark.parametrize("problem", ["the store refused", "there is no bucket"])
def test_an_output_that_cannot_be_written_undoes_the_run(project, bucket, problem):
    bucket.fail(bucket.is_upload, 403)
    url = bucket.url + "-absent" * ("bucket" in problem)
    with pytest.raises(ThreewayError, match=f"(?s)cannot be written: {problem}.*nothing was comm"):
        define(project, f'file("{url}/out.csv")').run()
    assert project.contents() is None
    assert list(project.folder.glob(".*.pending")) == []


@only_s3
def test_what_is_not_this_ledgers_is_left(project, bucket, tmp_path_factory):
    bucket.put("theirs.csv", "name,salary\nAl,1\n")
    with pytest.raises(ThreewayError, match="other data"):
        define(project, f'file("{bucket.url}/theirs.csv")').run(1)
    assert bucket.get("theirs.csv") == b"name,salary\nAl,1\n"
    define(project, f'changes file("{bucket.url}/changes/{{run}}.csv")').run(1)
    bucket.remove("changes/1.csv")
    copy = Project(shutil.copytree(project.folder, tmp_path_factory.mktemp("trial") / "copy"))
    with pytest.raises(ThreewayError, match="belongs to the ledger"):
        copy.run(2)
    assert shown(bucket) == ["theirs.csv"]


@only_s3
def test_an_output_that_a_source_would_read_is_refused(project, bucket):
    source = f'evidence e = file("{bucket.url}/data/**/*.csv") key id\n'
    project.define(f'{source}{SCREEN}output file("{bucket.url}/data/{{date}}/x.csv")', "id,score\n")
    with pytest.raises(ThreewayError, match="would overwrite the source `e`"):
        project.run()


@only_s3
@pytest.mark.parametrize("when", ["before", "after"])
def test_changes_arrive_once_across_a_kill_at_their_upload(project, bucket, when):
    define(project, f'changes file("{bucket.url}/changes-{{run}}.csv")')

    def kill_at_upload(request):
        if not (bucket.is_upload(request) and "/changes-1.csv" in request):
            return None
        process.kill()
        return "drop" if when == "before" else "lose answer"

    bucket.fault = kill_at_upload
    process = project.start("run", "--as-of", day(1))
    process.communicate()
    assert process.returncode < 0
    bucket.mend()
    bucket.requests.clear()
    project.write("items.csv", "id,score\nb,0.1\n")
    project.run(2)
    uploads = [one for one in bucket.requests if bucket.is_upload(one) and "/changes-1" in one]
    assert len(uploads) == (when == "before")
    assert [decisions_in(bucket.get(key)) for key in shown(bucket)] == [
        {"a": "accept", "b": "defer"},
        {"b": "reject"},
    ]


def test_an_upload_whose_answer_is_lost_is_delivered(project, bucket):
    bucket.fail(lambda one: bucket.is_upload(one) and "changes-1.csv" in one, "lose answer", 1)
    define(project, f'changes file("{bucket.url}/changes-{{run}}.csv")').run()
    assert decisions_in(bucket.get("changes-1.csv")) == {"a": "accept", "b": "defer"}
    assert list(project.folder.glob(".*.pending")) == []


@only_s3
def test_erase_reaches_the_output_and_the_rows_that_wait_for_it(project, bucket):
    bucket.fail(lambda one: bucket.is_upload(one) and "/now.csv" in one, 403)
    define(project, f'file("{bucket.url}/now.csv")', items="id,score\nOcelot,0.9\nb,0.5\n")
    with pytest.raises(ThreewayError, match="run 1 is committed"):
        project.run()
    [pending] = project.folder.glob(".*.pending")
    assert "Ocelot" in pending.read_text()
    bucket.mend()
    threeway.erase(project.spec, "Ocelot")
    assert decisions_in(bucket.get("now.csv")) == {"b": "defer"}
    assert list(project.folder.glob(".*.pending")) == []


def test_a_version_in_the_url_is_refused_as_it_would_lead_to_another_object(project):
    with pytest.raises(ThreewayError, match="takes no version"):
        define(project, 'file("s3://bank/theirs.csv?versionId=1.csv")').run()
