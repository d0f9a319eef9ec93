"""Reading ads, and working out their expressions."""

import pytest

from clues_engine.lrms.htcondor import ads
from clues_engine.lrms.htcondor.ads import Expr
from clues_engine.lrms.htcondor.evaluation import evaluate, may_hold
from clues_engine.lrms.htcondor.syntax import Odd
from clues_engine.lrms.output import Garbled, Output

JOB = {"size": 2, "twice": Expr("Size * 2"), "loop": Expr("Loop"), "requiregpus": Expr("Capability >= 8")}
SLOT = {"size": 5, "arch": "X86_64", "fits": Expr("TARGET.Twice < Size"), "gpu1": Expr("[Capability = 8.6]")}
SLOT["availablegpus"] = Expr("{GPU1, [Capability = 7.5]}")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Size + TARGET.size * 2", 12),
        ('arch == "x86_64" && Arch isnt "x86_64"', True),
        ("Fits", True),
        ("MY.Arch", Odd.UNDEFINED),
        ("Missing > 1 && false", False),
        ("Missing > 1 || false", Odd.UNDEFINED),
        ("Loop", Odd.ERROR),
        ("1 / 0", Odd.ERROR),
        ("-7 / 2", -3),
        ("Missing ?: 1 + 2", 3),
        ("ifThenElse(Missing is undefined, time(), 1 / 0) + CurrentTime", 200),
        ('regexp("^x86_(32|64)$", Arch, "i") && stringListMember("b", "a, b")', True),
        ("countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)", 1),
        (" || ".join(f"TARGET.Size == {size}" for size in range(2000, 0, -1)), True),
    ],
    ids=lambda each: str(each)[:40],
)
def test_expression_has_the_value_that_the_manual_gives_it(text, value):
    assert evaluate(text, JOB, SLOT, 100) == value


@pytest.mark.parametrize(
    "text",
    [
        "userHome(Owner) == 1",
        '__import__("os").getpid()',
        "1 +",
        '"open',
        "(" * 5000 + "1" + ")" * 5000,
        "!" * 5000 + "1",
        f'regexp("(a+)+$", "{"a" * 60}!")',
        f'regexp("{"a*" * 20}b", "{"a" * 60}")',
        "x0",
    ],
    ids=lambda each: each[:30],
)
def test_what_is_unknown_malformed_or_too_costly_counts_as_met(text):
    doubling = {f"x{level}": Expr(f"x{level + 1} + x{level + 1}") for level in range(40)} | {"x40": 1}
    assert evaluate(text, doubling, {}, 0) is Odd.UNKNOWN and may_hold(text, doubling, {}, 0)
    assert not may_hold("Hard && false", doubling | {"hard": Expr("nothing()")}, {}, 0)


FORMS = {
    "long": '\n-- Schedd: head\nA = -1\nB = "x;]\\""\nC = A + 1\nD = { 1,[ E = true ] }\nF = undefined\n\nA = 2\n\n',
    "new": '{\n[ A = -1; B = "x;]\\""; C = A + 1; D = { 1,[ E = true; ] }; F = undefined ]\n,\n[\n A = 2;\n]\n}\n',
    "json": '[{"A": -1, "B": "x;]\\"", "C": "\\/Expr(A + 1)\\/", "D": [1, {"E": true}], "F": null}, {"A": 2}]',
    "xml": '<classads><c><a n="A"><i>-1</i></a><a n="B"><s>x;]"</s></a><a n="C"><e>A + 1</e></a><a n="F"><un/></a>'
    '<a n="D"><l><i>1</i><c><a n="E"><b v="t"/></a></c></l></a></c><c><a n="A"><i>2</i></a></c></classads>',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_output_gives_the_same_ads(form):
    first, second = ads.read(Output("saved", FORMS[form].encode())).ads
    values = {name: evaluate(name, first, {}, 0) for name in first}
    assert (values, second) == ({"a": -1, "b": 'x;]"', "c": 0, "d": (1, {"e": True})}, {"a": 2})


@pytest.mark.parametrize("form", FORMS)
def test_output_that_is_cut_anywhere_is_refused_or_known_to_have_no_end(form):
    whole = FORMS[form].strip().encode()
    for length in range(len(whole)):
        try:
            assert not ads.read(Output("saved", whole[:length])).has_end
        except Garbled as error:
            assert "saved" in str(error)


@pytest.mark.parametrize("document", ['[\n{"A": 1}\n]', '<?xml version="1.0"?>\n<classads><c/></classads>'])
def test_documents_of_several_schedds_are_read_as_one_unless_one_of_them_failed(document):
    text = "".join(f"\n\n-- Schedd: {name} : <10.0.0.1:9618>\n{document}\n" for name in "ab")
    assert len(ads.read(Output("saved", text.encode())).ads) == 2
    with pytest.raises(Garbled):
        ads.read(Output("saved", f"{text}-- Failed to fetch ads from: c\n".encode()))
