"""A rename changes every use of a name and no decision, or else it is refused."""

import pytest
from pygls.exceptions import JsonRpcException

import threeway
from tests.support import HEAD, Project
from tests.threeway.language_server.editor import Editor

SPEC = """decision d
items «rows» = file("items.csv") key id
evidence «bureau» = file("bureau.csv") key id
history «past» = file("past.csv") good when «past».outcome = "good"
column «bureau».rating: number
let «amount» = «rows».amount / 10  # amount, bureau
table «cap» {
    «amount» | «cap»
    < 5      | 4
    any      | 8
}
losses «lending» {
           | good | bad
    accept | 0    | «cap»
    defer  | 1    | 1
    reject | 4    | 0
}
stage «policy» {
    reject when arrived(«bureau») and «bureau».rating < 500 because "bureau"
}
stage «card» {
    evaluate scorecard(«past», numbers: [«amount»], monotone: {«amount»: "down"})
    thresholds from «lending» because "RISK"
}
resolve {
    when reason = "boundary" and «card».score > 0.6: min_cost(«card», «lending»)
    review()
}
expect rows(«rows») >= 0
"""
NAMES = ("rows", "bureau", "past", "amount", "cap", "lending", "policy", "card")
RULE = "stage s { reject when amount > cap }\n"


def plain(text):
    return text.replace("«", "").replace("»", "")


def decided(folder, text, day):
    project = Project(folder)
    project.write("d.3wd", text)
    items = range(0, 100, 3) if day == 1 else range(100)
    project.write("items.csv", "id,amount\n" + "".join(f"{n},{n}\n" for n in items))
    project.write("bureau.csv", "id,rating\n1,400\n2,700\n3,450\n")
    past = (f"{n % 100},{'good' if n * 37 % 100 > n % 100 else 'bad'}\n" for n in range(300))
    project.write("past.csv", "amount,outcome\n" + "".join(past))
    project.run(day)
    return project.decisions("decision, score")


def test_each_name_is_renamed_wherever_it_stands_and_the_decisions_stay(editor, tmp_path):
    marked = SPEC
    for number, name in enumerate(NAMES):
        new = f"`new {len(NAMES) - number}`"
        renamed = editor.rename(plain(marked.replace(f"«{name}»", f"‸{name}", 1)), new.strip("`"))
        marked = marked.replace(f"«{name}»", new)
        assert renamed == {"d.3wd": plain(marked)}
    assert ["new source" in message for message in editor.messages] == [True]

    first = [decided(tmp_path / folder, plain(SPEC), 1) for folder in ("kept", "renamed")]
    assert {decision for decision, _ in first[0].values()} == {"accept", "reject", "defer"}
    assert decided(tmp_path / "renamed", marked, 2) == decided(tmp_path / "kept", plain(SPEC), 2)


@pytest.mark.parametrize(
    ("body", "new_name", "reason"),
    [
        ("let ‸cap = 1\n" + RULE, "amount", "would then stand for something else"),
        ("let ‸cap = 1\nlet b = waited is null\n" + RULE, "waited", "something else"),
        ("let ‸cap = 1\nlet other = 2\n" + RULE, "OTHER", "already defined"),
        ("let ‸cap = 1\ntable t { amount | t\n cap | 1 }\n" + RULE, "any", "something else"),
        ("let ‸cap = 1\nterms { top = 2\n both = cap }\n" + RULE, "top", "something else"),
        ("let ‸cap = 1\nexpect backlog < 5\n" + RULE, "backlog", "something else"),
        ("let ‸cap = 1\n" + RULE, " ", "would be an error"),
        ("let ‸cap = 1\nlet b = cap +\n" + RULE, "top", "mend the error at"),
        ("stage ‸s { reject when applicant.score > 1 }", "applicant", "would be an error"),
        ("stage s { reject when am‸ount > 1 }", "sum", "is a column"),
        (
            'history ‸past = file("a.csv") good when paid\n'
            "stage s { evaluate chance of good score\n thresholds from entropy(past) }",
            "earlier",
            "so they could move",
        ),
        ("terms { ‸cap = 1 }\n" + RULE, "top", "is a term"),
        ("stage s { rej‸ect when amount > 1 }", "top", "can be renamed"),
        (
            'stage ‸s { reject when amount > 1 }\nretain 1 day unless decided_by = "s"',
            "first",
            '`decided_by = "s"` reads a text',
        ),
        (
            'evidence ‸bureau = file("bureau.csv") key id\nstage s { reject when bureau.n > 1 }\n'
            'let word = "bur"\nresolve { when contains(lower(reason), word): accept }',
            "agency",
            "reads a text in which this name may appear",
        ),
    ],
)
def test_a_rename_that_could_change_something_is_refused(editor, body, new_name, reason):
    with pytest.raises(JsonRpcException, match=reason):
        editor.rename(HEAD + body, new_name)


def test_a_name_that_a_model_file_reads_stays(editor):
    import lightgbm
    import numpy as np

    cases = lightgbm.Dataset(np.arange(100.0)[:, None], np.arange(100) > 50, feature_name=["cap"])
    model = lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1}, cases, 1)
    model.save_model(editor.folder / "risk.txt")
    stage = 'stage s {\n evaluate chance of bad model("risk.txt")\n accept <= 0.5\n}'
    with pytest.raises(JsonRpcException, match=r"d\.3wd:5 would then stand for something else"):
        editor.rename(f"{HEAD}let ‸cap = amount * 2\n{stage}", "top")


def test_a_shared_name_is_renamed_in_every_spec_that_includes_it(editor):
    (editor.folder / "other").mkdir()
    other = f'{HEAD}include "../shared.3wd"\n{RULE}'.replace("\n", "\r\n")
    (editor.folder / "other/e.3wd").write_bytes(other.encode())
    (editor.folder / "shared.3wd").write_text("let cap = 1\n")
    (editor.folder / "unrelated.3wd").write_text(f"{HEAD}let cap = 2\n{RULE}let")
    own = f'{HEAD}include "shared.3wd"\n{RULE}'
    assert editor.rename(own.replace("cap", "‸cap"), "top") == {
        "d.3wd": own.replace("cap", "top"),
        "shared.3wd": "let top = 1\n",
        "other/e.3wd": other.replace("cap", "top"),
    }
    (editor.folder / "other/e.3wd").write_text(other + "let b = top")
    with pytest.raises(JsonRpcException, match=r"e\.3wd:5 would then stand for something else"):
        editor.rename(own.replace("cap", "‸cap"), "top")


def test_a_shared_file_that_uses_each_specs_own_name_stays(editor):
    (editor.folder / "shared.3wd").write_text(RULE)
    (editor.folder / "e.3wd").write_text(f'{HEAD}let cap = 2\ninclude "shared.3wd"\n')
    with pytest.raises(JsonRpcException, match=r"shared\.3wd:1 would then stand for something"):
        editor.rename(f'{HEAD}let ‸cap = 1\ninclude "shared.3wd"\n', "top")


def test_a_shared_file_outside_the_editors_folders_stays(tmp_path):
    (tmp_path / "shared.3wd").write_text("let cap = 1\n")
    text = f'{HEAD}include "shared.3wd"\nlet own = 1\n{RULE}'
    with Editor(tmp_path, has_workspace=False) as editor:
        with pytest.raises(JsonRpcException, match="outside the editor's folders"):
            editor.rename(text.replace("cap", "‸cap"), "top")
        renamed = editor.rename(text.replace("own", "‸own"), "mine")
    assert threeway.parse(renamed["d.3wd"], read=lambda _: "").policy.lets.keys() == {"mine"}


def test_a_name_that_another_decision_may_read_stays(editor):
    text = f"{HEAD}let cap = 1\n{RULE}".replace("stage s", "stage ‸s")
    reader = HEAD.replace("decision d", "decision e") + 'evidence up = decisions("d.3wd") key id\n'
    (editor.folder / "e.3wd").write_text(reader + 'stage t { reject when up.decision = "reject" }')
    assert list(editor.rename(text, "first")) == ["d.3wd"]
    (editor.folder / "e.3wd").write_text(reader + 'stage t { reject when up.decided_by = "s" }')
    with pytest.raises(JsonRpcException, match=r"e\.3wd reads `up\.decided_by`"):
        editor.rename(text, "first")
