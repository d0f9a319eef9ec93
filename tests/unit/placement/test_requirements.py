from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clues_engine.placement.parser import parse, parse_for_job
from clues_engine.placement.requirement import RequirementError
from clues_engine.placement.resources import LOAD_INDICES, STATIC

HOST = {"hname": "node-01.lab", "type": "X86_64", "mem": 2048, "swp": 200, "r15m": 1.0, "ncpus": 8, "ut": None}
HOST |= {"fast": 1, "slow": 0, "os": "rhel9", "my-gpu": 2}


@pytest.mark.parametrize(
    ("text", "admitted"),
    [
        ("", True),
        ("swp>100", True),
        ("swap>200", False),
        ("select[mem>=2G && ncpus*2-1==15] order[-mem:r1m]", True),
        ("select[mem>1GB] select[ncpus>8]", False),
        ("ncpus>16 || fast && !slow", True),
        ("(ncpus>16 || fast) && slow", False),
        ("8/4/2==1 && 8-4-2==2 && -ncpus<0", True),
        ("mem/0>1", False),
        ("absent", False),
        ("!absent && !(absent<5) && !defined(absent) && defined(slow)", True),
        ("type==any && model==any", True),
        ("type==local", False),
        ("type==x86_64 && os==rhel9 && os!='rhel8'", True),
        ("hname!=node-01.lab", False),
        ("'my-gpu'>1", True),
        ("ut<0.1", True),
        ("ut<0.1 && slow", False),
        ("r15m=1.5:mem=20:-slow:fast", True),
        ("r15m=0.5:mem=20", False),
        ("mem=4000 rusage[mem=1]", False),
        ("select[mem=20:type=X86_64]", True),
        ("-fast", False),
    ],
)
def test_select_admits_a_host_as_lsf_would_and_gives_the_unknown_a_chance(text, admitted):
    assert parse(text).admits(HOST, local={"type": "PPC"}) is admitted


def test_other_sections_are_read():
    found = parse(
        "order[-mem:cpu] rusage[mem=4G/host:swap=1:duration=2:decay=1,lic=1 || lic2=2] span[ptile=4] same[os]"
    )
    assert [(each.resource.name, each.worst_first) for each in found.order] == [("mem", True), ("r1m", False)]
    assert [[(u.resource.name, u.amount, u.per, u.duration_s, u.decays) for u in each] for each in found.rusage] == [
        [("mem", 4096, "host", 120, True), ("swp", 1, None, 120, True), ("lic", 1, None, None, False)],
        [("lic2", 2, None, None, False)],
    ]
    assert (found.per_host, found.one_host, found.same[0].name) == (4, False, "os")
    assert parse("span[hosts=1] affinity[core(1):cpubind=core] cu[type=rack]").one_host


def test_job_may_have_compound_and_alternative_requirements():
    first, second = parse_for_job("{select[fast]}@5 || 1*{mem>9G span[hosts=1]} + {ncpus>2}")
    assert [(share.slots, share.requirement.text) for share in (*first, *second)] == [
        (None, "select[fast]"),
        (1, "mem>9G span[hosts=1]"),
        (None, "ncpus>2"),
    ]


def test_terms_that_rule_a_host_out_are_named_as_written():
    assert [term.text for term in parse("mem > 9G && fast && (slow || ncpus<2)").unmet(HOST)] == [
        "mem > 9G",
        "(slow || ncpus<2)",
    ]


@pytest.mark.parametrize(
    ("text", "at", "words"),
    [
        ("select[mem>]", 11, "a resource or a number"),
        ("select[mem>1", 12, r"expected \], but it ends"),
        ("selct[mem>1]", 0, "expected select"),
        ("mem>1 & fast", 6, "found '&'"),
        ("type=='a", 6, "never closed"),
        ("span[hosts=2]", 11, "only 1"),
        ("span[ptile=0]", 11, "above 0"),
        ("rusage[mem=1] rusage[swp=1]", 14, "two rusage"),
        ("rusage[mem]", 10, "expected ="),
        ("2*{fast}", 0, "compound"),
        ("(" * 51 + "1" + ")" * 51, 51, "50 deep"),
        ("!" * 51 + "a", 51, "50 deep"),
        ("a||" * 1400 + "a", 0, "4096 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_string_is_refused_at_its_place(text, at, words):
    with pytest.raises(RequirementError, match=words) as refusal:
        parse(text)
    assert refusal.value.at == at


def test_unknown_resource_suggests_the_nearest_and_a_value_is_no_resource():
    parse("type==ARM && model!=old").refuse_unknown([*LOAD_INDICES, *STATIC])
    with pytest.raises(RequirementError, match="did you mean maxmem") as refusal:
        parse("mem>1 && maxmme>2").refuse_unknown([*LOAD_INDICES, *STATIC])
    assert refusal.value.excerpt == ("  mem>1 && maxmme>2", "           ^")


def test_strings_at_the_limits_are_evaluated():
    assert parse("+".join(["1"] * 2000) + "==2000").admits({})
    assert parse("(" * 50 + "fast" + ")" * 50).admits(HOST)


def joined(operands, *signs):
    return st.tuples(operands, st.sampled_from(signs), operands).map(" ".join)


NUMBERS = st.recursive(
    st.sampled_from(["0", "3", "mem", "ncpus"]),
    lambda inner: joined(inner, "+", "-", "*") | inner.map("({})".format),
    max_leaves=4,
)
CONDITIONS = st.recursive(
    joined(NUMBERS, "<", "<=", ">", ">=", "==", "!="),
    lambda inner: joined(inner, "&&", "||") | inner.map("({})".format) | inner.map("! ({})".format),
    max_leaves=4,
)


@given(CONDITIONS)
def test_expression_has_the_value_that_python_gives_it(text):
    in_python = text.replace("&&", "and").replace("||", "or").replace("! ", "not ")
    assert parse(text).admits(HOST) is eval(in_python, dict(HOST))


PIECES = [
    *"()[]{}<>=!&|+-*/:,'\"@ .1aé\n",
    "select[",
    "rusage[",
    "span[",
    "order[",
    "defined(",
    "hname",
    "ptile",
    "1e9G",
]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
@example("a\n")
def test_any_text_is_parsed_and_evaluated_or_refused(text):
    with suppress(RequirementError):
        for shares in parse_for_job(text):
            assert all(share.requirement.admits(HOST) in (True, False) for share in shares)
