import pytest

from threeway_dsl import SpecError, formatted

UNTIDY = """

#top
DECISION   d   # named \t
items rows=file( "a.csv" ,nulls:["?",] )KEY id,`Other Id`
evidence 信用=file('b.csv')key id


let x=a-( b-c )*-2+-e . f
let y = CASE WHEN NOT(a<>1)AND b Not In(1,-2)THEN 3 Days END
let z = top_reasons(2,{ "A" :a,
  # the second
          "B":least(
b,1
)
   })
losses l{|good|bad

accept|0|0.6*amount # big
  defer|-1|1
reject|1000|0

}
stage s when a{reject when a>1 because "#no"} # one line
resolve{ # why

after 7 days when(a):reject
# last
}
test "t"{
|名字|expect|
|"张三丰"|accept|
-1|reject}
"""
TIDY = """\
#top
decision d  # named
items    rows = file("a.csv", nulls: ["?",]) key id, `Other Id`
evidence 信用 = file('b.csv') key id

let x = a - (b - c) * -2 + -e.f
let y = case when not (a != 1) and b not in (1, -2) then 3 days end
let z = top_reasons(2, {"A": a,
    # the second
    "B": least(
        b, 1
    )
})
losses l {
           | good | bad

    accept | 0    | 0.6 * amount  # big
    defer  | -1   | 1
    reject | 1000 | 0
}
stage s when a {
    reject when a > 1 because "#no"
}  # one line
resolve {  # why
    after 7 days when (a): reject
    # last
}
test "t" {
    名字     | expect
    "张三丰" | accept
    -1       | reject
}
"""


def test_the_layout():
    assert formatted(UNTIDY) == TIDY
    assert formatted(TIDY) == TIDY


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment\n",
        'items a = query("""select  1\n\n\n   from x  \n""") key Key\n',
        "let End = Chance + When\n",
    ],
)
def test_what_is_left_alone(text):
    assert formatted(text) == text


def test_one_wide_cell_does_not_stretch_every_row():
    text = f'test "t" {{\na | expect\n"{"w" * 500}" | accept\n}}'
    assert formatted(text).splitlines()[1] == "    a | expect"


def test_every_syntax_error_is_raised():
    with pytest.raises(SpecError) as error:
        formatted("let = 1\nlet a = 1\nlet b = *\n")
    assert [found.place.line for found in error.value.diagnostics] == [1, 3]
