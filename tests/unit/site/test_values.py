import pytest

from clues_engine.model.hours import DAY_MINUTES
from clues_engine.site import values

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def hours(value):
    """Each window as its day, first hour and length in hours."""
    starts = [(*divmod(each.start_minute, DAY_MINUTES), each.minutes) for each in values.windows(value)]
    return ", ".join(f"{DAYS[day]} {minute / 60:g}+{length / 60:g}" for day, minute, length in starts)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Mon-Tue 08:00-18:00", "Mon 8+10, Tue 8+10"),
        ("monday, WED 8:30 \N{EN DASH} 9", "Mon 8.5+0.5, Wed 8.5+0.5"),
        ("Sun 22:00-06:00", "Sun 22+8"),
        ("Sat-Mon", "Mon 0+24, Sat 0+24, Sun 0+24"),
        ("Fri 00:00-24:00", "Fri 0+24"),
        ("9-17", ", ".join(f"{day} 9+8" for day in DAYS)),
        ("Mon 8-12, 14-18, Sat 9-12; Sun", "Mon 8+4, Mon 14+4, Sat 9+3, Sun 0+24"),
        ("[Mon 8-12, Sat 9-12]", "Mon 8+4, Sat 9+3"),
        (["Mon 8-12", "Sat"], "Mon 8+4, Sat 0+24"),
        ([], ""),
        (False, ""),
        ("never", ""),
    ],
)
def test_keep_awake_hours_are_read_as_people_write_them(value, expected):
    assert hours(value) == expected


@pytest.mark.parametrize("value", ["Mon 8-8", "Mon 25-26", "Mon 8:75-9", "Mo 8-9", "8am-6pm", "8:00", True, {"Mon": 8}])
def test_unclear_hours_are_refused_with_an_example(value):
    with pytest.raises(ValueError, match="Mon-Fri 08:00-18:00"):
        values.windows(value)


def test_booleans_are_those_of_ansible():
    assert all(map(values.boolean, [True, 1, "True", "YES", "y", " on"]))
    assert not any(map(values.boolean, [False, 0, "False", "no", "N", "off"]))


@pytest.mark.parametrize("value", [["debug", "test"], "debug, test", "debug test", "[debug, test]", "[debug,'test']"])
def test_names_are_read_from_a_list_or_from_what_ini_leaves_of_one(value):
    assert values.names(value) == ("debug", "test")


def test_command_is_split_without_a_shell():
    assert values.command("pdu 'rack 1' on") == values.command(["pdu", "rack 1", "on"]) == ["pdu", "rack 1", "on"]


def test_word_that_yaml_made_a_boolean_is_refused_in_a_command():
    with pytest.raises(ValueError, match="quote words such as on"):
        values.command(["pdu", True])


def test_blanks_count_in_a_password():
    assert values.secret(" pass ") == " pass "


def test_store_is_not_looked_for_under_a_name_that_ends_in_a_comment():
    with pytest.raises(ValueError, match="absolute path"):
        values.state_url("/var/lib/clues/state.db  # checked")
