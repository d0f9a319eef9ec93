import pytest

from clues_engine.model.errors import InputError
from clues_engine.model.site import Power
from clues_engine.site.build import build_site
from clues_engine.site.reach import module_options
from clues_engine.site.variables import LockedVariable, Variables

IPMI = {"clues_power": "ipmi", "clues_bmc_username": "admin", "clues_bmc_password": "hunter2"}
REDFISH = IPMI | {"clues_power": "redfish"}


def build(*hosts, others=(), **shared):
    """The hosts are n1, n2 and so on. `others` are in the inventory, but not managed."""
    hostvars = {f"n{number}": shared | own for number, own in enumerate(hosts or [{}], 1)}
    return build_site(list(hostvars), hostvars | {name: {} for name in others})


def refusal(*hosts, **shared):
    with pytest.raises(InputError) as caught:
        build(*hosts, **shared)
    assert "hunter2" not in str(caught.value)
    return str(caught.value)


def bmc(address):
    return {"clues_bmc_address": address}


def test_inventory_without_managed_hosts_is_refused():
    with pytest.raises(InputError, match="no hosts in the group clues_nodes"):
        build_site([], {"n1": {}})


def test_too_many_hosts_are_refused_before_any_is_read():
    with pytest.raises(InputError, match="the limit is 100,000"):
        build_site(["n"] * 100_001, {})


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("clues_idle_timeout", "clues_idle_time"),
        ("clues_dryrun", "clues_dry_run"),
        ("clues_bmc_user", "clues_bmc_username"),
        ("clue_dry_run", "clues_dry_run"),
        ("CLUES_DRY_RUN", "clues_dry_run"),
        ("clues-dry-run", "clues_dry_run"),
    ],
)
def test_unknown_variable_is_refused_once_for_all_hosts_with_the_nearest_name(name, nearest):
    assert refusal({}, {}, **{name: None}) == f"n[1-2]: {name} is not a setting; did you mean {nearest}?"


def test_variables_of_other_software_are_ignored():
    assert build({"cluster_power": "ups", "dry_run": "maybe", 7: "seven"}).hosts


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("clues_power", "impi", "did you mean ipmi"),
        ("clues_dry_run", "maybe", "true or false"),
        ("clues_idle_time", True, "with its unit"),
        ("clues_idle_time", "30m # half an hour", "a line of its own"),
        ("clues_ignore_users", "bob # and no other", "a line of its own"),
        ("clues_boot_timeout", 0, "longer than zero"),
        ("clues_spare_nodes", -1, "whole number"),
        ("clues_max_booting", 0, "unlimited"),
        ("clues_mac", "52:54:00:ab:cd", "six bytes"),
        ("clues_timezone", "Mars/Olympus", "Europe/Madrid"),
        ("clues_slurm_conf", "~no-such-user/slurm.conf", "absolute path"),
        ("clues_state_url", "sqlite:///state.db", "four slashes"),
        ("clues_state_url", "mysql://clues:hunter2@db.example.org/clues", "postgresql://"),
        ("clues_mac", "5254.00ab.cdef clues_wol_password=hunter2", "check its quotes"),
    ],
)
def test_bad_value_is_refused_naming_host_variable_and_remedy(name, value, remedy):
    message = refusal({}, {name: value})
    assert message.startswith(f"n2: {name} ")
    assert remedy in message


@pytest.mark.parametrize("name", ["clues_dry_run", "clues_lrms"])
@pytest.mark.parametrize("value", [None, ""])
def test_empty_safeguard_does_not_fall_back_to_acting(name, value):
    assert f"{name} has no value" in refusal({name: value})


def test_other_empty_values_mean_the_default():
    assert build(clues_idle_time="", clues_pool=None) == build()


def test_password_that_became_part_of_a_name_is_not_quoted():
    assert "clues_bmc_password runs into its value" in refusal({"clues_bmc_password:hunter2": None})


@pytest.mark.parametrize("name", ["clues_dry_run", "clues_dry_run=true", "clues_bmc_password=hunter2"])
def test_setting_that_was_taken_for_a_host_is_refused(name):
    assert "stands among the hosts" in refusal(others=[name])


def test_fault_of_many_scattered_hosts_stays_one_short_message():
    assert len(refusal(*[{"clues_power": "impi"}, {}] * 500)) < 200


@pytest.mark.parametrize(
    "mac",
    ["52:54:00:12:34:56", "52-54-00-12-34-56", "5254.0012.3456", "52:54:0:12:34:56", 525400123456, 41135085296],
)
def test_every_spelling_of_a_mac_is_the_same_card(mac):
    message = refusal({"clues_mac": "525400123456"}, {"clues_mac": mac}, clues_power="wol")
    assert message.startswith("n2: clues_mac is 52:54:00:12:34:56, the same as for n1")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (IPMI | bmc("bmc1"), IPMI | bmc("BMC1.:623")),
        (IPMI | bmc("2001:db8::1"), IPMI | bmc("[2001:DB8:0::1]:623")),
        (IPMI | bmc("bmc1"), REDFISH | bmc("https://bmc1/")),
        (REDFISH | bmc("bmc1"), REDFISH | bmc("https://bmc1/redfish/v1/Systems/1")),
        (REDFISH | bmc("bmc1/redfish/v1/Systems/1"), REDFISH | bmc("http://bmc1")),
        (IPMI | bmc("bmc1"), IPMI | bmc("bmc1") | {"clues_bmc_password": None}),
        (IPMI | bmc("bmc1"), bmc("bmc1")),
    ],
)
def test_two_hosts_with_one_bmc_are_refused(first, second):
    assert "the same as for n1" in refusal(first, second)


def test_ports_and_redfish_systems_tell_machines_apart():
    systems = [bmc(f"https://chassis/redfish/v1/Systems/{number}") for number in (1, 2)]
    assert build(*systems, **REDFISH) and build(bmc("gateway:6231"), bmc("gateway:6232"), **IPMI)


@pytest.mark.parametrize("address", ["10.1.17", "bmc1:0", "bmc 1", "https://bmc1", "admin:hunter2@bmc1"])
def test_malformed_ipmi_address_is_refused(address):
    assert refusal(bmc(address), **IPMI).startswith("n1: clues_bmc_address ")


def test_two_hosts_with_one_node_name_are_refused():
    assert "clues_node_name is n1, the same as for n1" in refusal({}, {"clues_node_name": "n1"})


def test_node_that_is_stopped_from_inside_needs_a_login_of_its_own():
    stops_itself = {"clues_power": "wol", "clues_mac": "52:54:00:12:34:56", "ansible_host": "n1"}
    assert "ansible_host is n1, the same as for n1" in refusal({}, stops_itself)
    assert build({}, stops_itself | {"ansible_port": 2222})


@pytest.mark.parametrize(
    ("variables", "local"),
    [
        ({"ansible_connection": "ansible.builtin.local"}, True),
        ({"ansible_host": "127.0.1.1"}, True),
        ({"ansible_ssh_host": "localhost"}, True),
        ({"ansible_host": "localhost", "ansible_port": 2222}, False),
        ({}, False),
    ],
)
def test_host_that_leads_back_to_the_controller_is_marked(variables, local):
    assert build(variables).hosts[0].connects_locally is local


def test_host_without_address_or_password_is_its_own_problem():
    site = build({}, bmc("bmc2") | {"clues_bmc_password": ""}, bmc("bmc3"), **IPMI)
    assert [host.problem for host in site.hosts] == ["set clues_bmc_address", "set clues_bmc_password", None]


def test_emptied_command_counts_as_no_command():
    emptied = dict.fromkeys(["clues_power_off_command", "clues_power_status_command", "clues_health_check"], "")
    (host,) = build(emptied, clues_power="command", clues_power_on_command="pdu on").hosts
    assert (host.stops_itself, host.reads_power, host.has_health_check) == (True, False, False)


def test_settings_that_conflict_in_a_named_pool_are_refused():
    message = refusal({}, {"clues_idle_time": "1h"}, clues_pool="gpu")
    assert message.startswith("n2: clues_idle_time differs from that of n1 in the pool gpu")


def test_forecast_is_the_default_only_where_no_host_sets_a_policy_value():
    def policies(*hosts):
        return [(host.pool_settings.policy, host.pool_settings.delay_budget_s) for host in build(*hosts).hosts]

    assert policies({}, {"clues_spare_nodes": 1}) == [("forecast", 30)] * 2
    assert policies({}, {"clues_idle_time": "1h"}) == [("timeout", None)] * 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"clues_sleep": "hibernate"}, "after hibernate; use poweroff"),
        ({"clues_health_check": "true"}, "HealthCheckProgram"),
        ({"clues_power": "command", "clues_power_on_command": "press"}, "clues_power_status_command"),
    ],
)
def test_what_native_mode_cannot_do_is_refused_with_the_remedy(settings, words):
    assert words in refusal(settings, clues_slurm_mode="native")


def test_equal_values_in_other_spellings_do_not_conflict():
    assert build({"clues_idle_time": 1800}, {"clues_idle_time": "0.5h"}, {}, clues_pool="gpu")


def test_site_wide_settings_must_agree_among_the_hosts_that_set_them():
    assert build({}, {"clues_max_booting": 4}).settings.max_booting == 4
    assert "n2: clues_max_booting differs" in refusal({"clues_max_booting": 8}, {"clues_max_booting": 4})


def test_suspend_is_refused_where_a_bmc_must_wake_the_node():
    assert "could not be woken" in refusal(bmc("bmc1"), clues_sleep="suspend", **IPMI)


def test_relay_must_be_in_the_inventory_and_never_sleep():
    wol = {"clues_power": "wol", "clues_mac": "52:54:00:12:34:56"}
    assert "not in the inventory" in refusal(wol, clues_wol_relay="gateway")
    assert "may be asleep" in refusal(wol, clues_wol_relay="n1")
    assert build(wol, clues_wol_relay="gateway", others=["gateway"]).hosts[0].power is Power.WOL


def test_site_holds_no_secret():
    assert "hunter2" not in repr(build(bmc("bmc1"), clues_health_check="probe hunter2", **IPMI))


def test_dry_run_switched_on_after_planning_stops_the_action():
    variables = IPMI | bmc("bmc1")
    (host,) = build(variables).hosts
    assert module_options(host, Variables("n1", variables))["password"] == "hunter2"
    with pytest.raises(LockedVariable, match="clues_dry_run was switched on"):
        module_options(host, Variables("n1", variables | {"clues_dry_run": True}))
