import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.integration.modules.harness import COLLECTIONS, PLUGINS, import_plugin

parse_mac = import_plugin("module_utils.mac").parse_mac
parse_secureon = import_plugin("module_utils.mac").parse_secureon


@pytest.mark.parametrize(
    "written",
    ["00:1b:21:ab:cd:0f", "00-1B-21-AB-CD-0F", "001b.21ab.cd0f", "001B21ABCD0F", "001b21-abcd0f", "0:1b:21:ab:cd:f\r"],
)
def test_every_usual_spelling_gives_the_same_address(written):
    assert parse_mac(written) == "00:1b:21:ab:cd:0f"


@pytest.mark.parametrize(
    "written", ["12:34:56:01:02:03", "10:00:00:00:00:01", "123456010203", "001122334455", "001122.334450"]
)
def test_address_that_yaml_made_a_number_is_recovered(written):
    number = yaml.safe_load(written)
    assert not isinstance(number, str)
    assert parse_mac(number).replace(":", "") == written.replace(":", "").replace(".", "")


@given(st.from_regex(r"[0-9][02468]([0-5][0-9]){5}", fullmatch=True), st.sampled_from([(":", 2), ("", 12), (".", 6)]))
def test_unquoted_address_is_never_recovered_as_another(digits, style):
    separator, width = style
    written = separator.join(digits[start : start + width] for start in range(0, 12, width))
    try:
        mac = parse_mac(yaml.safe_load(written))
    except ValueError as error:
        assert "quote it" in str(error)
    else:
        assert mac.replace(":", "") == digits


@pytest.mark.parametrize("value", [5, -1, 10**12, 9 * 10**10, 1230.0, 1122.3344556, float("inf"), True])
def test_number_that_cannot_be_recovered_asks_for_quotes(value):
    with pytest.raises(ValueError, match="quote it"):
        parse_mac(value)


@pytest.mark.parametrize("value", ["", "00:1b:21:ab:cd", "00:1b:21:ab:cd:ef:01", "00-1b-21-ab-cd-zz", None, ["a"]])
def test_anything_else_is_refused(value):
    with pytest.raises(ValueError, match="not a MAC address"):
        parse_mac(value)


@pytest.mark.parametrize("value", ["hunter2", yaml.safe_load("10:20:30:40:50:59")])
def test_bad_or_ambiguous_secureon_password_is_refused_without_being_shown(value):
    with pytest.raises(ValueError, match="six bytes") as refusal:
        parse_secureon(value)
    assert str(value) not in str(refusal.value)


def test_parser_loads_with_the_standard_library_alone():
    subprocess.run([sys.executable, "-S", "-c", f"import {PLUGINS}.module_utils.mac"], cwd=COLLECTIONS, check=True)
