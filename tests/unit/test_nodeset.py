import pytest
from hypothesis import given
from hypothesis import strategies as st

from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import expand, fold, short_name, terms


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("", ""),
        ("n[08-10]", "n08 n09 n10"),
        ("n[9-10,12], gpu1,n9", "n9 n10 n12 gpu1"),
        ("r[1-2]n[1-2].example.org", "r1n1.example.org r1n2.example.org r2n1.example.org r2n2.example.org"),
    ],
)
def test_node_set_expands_in_order_without_repeats(text, names):
    assert list(expand(text)) == names.split()


@pytest.mark.parametrize("text", ["n[1-999999999]", "r[1-1000]n[1-1000]", "a[1-60000],b[1-60000]"])
def test_huge_node_set_is_counted_and_not_expanded(text):
    with pytest.raises(InputError, match="the limit is 100,000"):
        expand(text)


@pytest.mark.parametrize("text", ["n[3-1]", "n[]", "n[a-c]", "n[1:3]", "n[1-99999999", "n]", "n[01-3]"])
def test_malformed_node_set_is_refused_with_an_example(text):
    with pytest.raises(InputError, match=r"write it like n\[01-16,20\]"):
        expand(text)


def test_commas_inside_brackets_do_not_split_terms():
    assert terms("n[1,3], !gpu,") == ["n[1,3]", "!gpu"]


def test_names_fold_and_keep_their_padding():
    assert fold(["n002", "n001", "n003", "gpu1", "n001"]) == "gpu1,n[001-003]"


@pytest.mark.parametrize("odd", ["n\N{ARABIC-INDIC DIGIT THREE}", "n" + "9" * 120, "n*", "a b"])
def test_name_that_folding_would_change_is_printed_as_it_is(odd):
    assert set(fold(["n1", odd]).split(",")) == {"n1", odd}


@given(st.sets(st.from_regex(r"[nr][0-9]{0,3}([-.c][0-9]{1,2})?", fullmatch=True), max_size=12))
def test_folded_names_expand_to_the_same_names(names):
    assert set(expand(fold(names))) == names


def test_short_name_drops_a_domain_but_keeps_an_address_whole():
    assert (short_name("Head.example.org"), short_name("192.0.2.1")) == ("head", "192.0.2.1")
