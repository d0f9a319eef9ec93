"""Every input with which the fuzzer has broken a parser, and the examples that it starts from."""

from pathlib import Path

import pytest

from clues_engine.lrms.output import Output
from tests.fuzz.targets import TARGETS

FOUND = Path(__file__).with_name("found")


@pytest.mark.parametrize("name", TARGETS)
def test_examples_are_understood_and_what_once_broke_the_parser_is_read_or_refused(tmp_path, name):
    target = TARGETS[name](tmp_path)
    assert target.examples and not [each for each in target.examples if target.parse(each) is None]
    for path in sorted(FOUND.glob(f"{name}.*")):
        print(path.name)
        target.parse(path.read_bytes())


def test_half_a_character_in_json_is_replaced_and_nothing_else_is():
    listing = Output("listing", rb'["\ud800", "\uDC00x", "\ud83d\ude00", "\\ud800"]')
    assert listing.json() == ["\ufffd", "\ufffdx", "\U0001f600", "\\ud800"]
