"""Which nodes sleep, and the named reason for each that does not."""

import pytest
from msgspec.structs import replace

from clues_engine.model.cluster import Condition, Reservation
from clues_engine.model.hours import Window
from clues_engine.model.plan import Moment, Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Power
from clues_engine.model.state import Control, Mode, Phase, Record, State
from clues_engine.power.decide import decide
from clues_engine.power.lifecycle import MOVES, Event, move
from tests.builders import HOUR, MINUTE, NOW, asleep, booted, busy, closed, drained, idle, pending, plan, site, snapshot

N1 = frozenset({"n1"})


def remembering(**fields):
    return State(records={"n1": Record(**fields)})


def reasons(decided):
    return {name: fate.reason for name, fate in decided.fates.items()}


def test_node_sleeps_once_it_has_been_idle_for_its_pools_time():
    nodes = [idle("n1", 31 * MINUTE), idle("n2", 29 * MINUTE), idle("n3", 11 * MINUTE)]
    decided = plan(nodes, hosts={"n3": {"idle_time_s": 10 * MINUTE}})
    assert decided.sleep == ("n1", "n3")
    assert str(decided.fates["n2"]) == "it has not been idle for long enough (29m of 30m)"


SAFETY = {
    Reason.BUSY: (busy("n1", used_cpus=1), {}),
    Reason.NOT_OURS: (drained("n1"), {}),
    Reason.NOT_RESPONDING: (idle("n1", responding=False), {}),
    Reason.UNUSUAL_STATE: (idle("n1", condition=Condition.UNRECOGNISED), {}),
    Reason.HEAD_NODE: (idle("n1", hostname="Master.example.org"), {"head_nodes": ("master",)}),
    Reason.CONTROLLER: (idle("n1"), {"connects_locally": True, "stops_itself": True}),
    Reason.NO_POWER_METHOD: (idle("n1"), {"power": Power.NONE}),
    Reason.MISCONFIGURED: (idle("n1"), {"problem": "set clues_bmc_address"}),
    Reason.BLIND: (idle("n1"), {"blind": "PrivateData"}),
    Reason.NO_SCHEDULER: (idle("n1"), {"managers": ()}),
    Reason.NOT_IN_SCHEDULER: (idle("n1"), {"node_name": "other"}),
}
POLICY = {
    Reason.DISABLED: (idle("n1"), {"state": State(disabled={"n1": ""})}),
    Reason.PAUSED: (idle("n1"), {"state": State(control=Control(Mode.PAUSED))}),
    Reason.SLEEPING_STOPPED: (idle("n1"), {"state": State(control=Control(Mode.NO_SLEEP))}),
    Reason.MAINTENANCE: (idle("n1", maintenance=True), {}),
    Reason.PLANNED: (idle("n1", planned=True), {}),
    Reason.QUARANTINED: (idle("n1"), {"state": remembering(stop_failures=3, failed_at=NOW - 30 * MINUTE)}),
    Reason.BACKING_OFF: (idle("n1"), {"state": remembering(stop_failures=2, failed_at=NOW - 100)}),
    Reason.MIN_AWAKE_TIME: (idle("n1"), {"state": remembering(awake_since=NOW - HOUR), "min_awake_time_s": 2 * HOUR}),
    Reason.NOT_IDLE_LONG_ENOUGH: (idle("n1"), {"state": remembering(awake_since=NOW - MINUTE)}),
    Reason.SPARE: (idle("n1"), {"spare_nodes": 1}),
    Reason.KEEP_AWAKE: (idle("n1"), {"keep_awake": (Window(0, 7 * 1440),)}),
    Reason.RESERVATION: (idle("n1"), {"reservations": (Reservation(name="r", start_at=NOW, nodes=("n1",)),)}),
}


@pytest.mark.parametrize("reason", SAFETY | POLICY)
def test_each_veto_keeps_an_idle_node_awake_and_is_named(reason):
    node, setting = (SAFETY | POLICY)[reason]
    decided = plan([node], **setting)
    assert (decided.sleep, decided.fates["n1"].reason) == ((), reason)


@pytest.mark.parametrize("reason", SAFETY | POLICY)
def test_operators_order_overrides_policy_and_never_safety(reason):
    node, setting = (SAFETY | POLICY)[reason]
    assert plan([node], orders=Orders(sleep=N1), **setting).sleep == (("n1",) if reason in POLICY else ())


def test_machine_that_we_run_on_is_never_slept():
    assert reasons(plan([idle("n1")], orders=Orders(controllers=N1, sleep=N1))) == {"n1": Reason.CONTROLLER}


def test_hosts_outside_the_inventory_take_jobs_but_are_never_touched():
    seen = snapshot([idle("other"), asleep("n1"), asleep("stranger")], [pending(), pending(min_nodes=3)])
    decided = decide(site(["n1"]), seen, State(), Moment(NOW))
    assert (decided.wake, decided.sleep, list(decided.fates)) == ((), (), ["n1"])


def test_plan_goes_by_inventory_names():
    managed = site(["first", "second"], hosts={"first": {"node_name": "n1"}, "second": {"node_name": "n2"}})
    decided = decide(
        managed, snapshot([idle("n1"), asleep("n2")], [pending(required_nodes=("n2",))]), State(), Moment(NOW)
    )
    assert (decided.sleep, decided.wake) == (("first",), ("second",))


def test_idle_time_is_counted_in_the_store_where_slurm_does_not_keep_it():
    node = idle("n1", last_busy_at=None)
    first = plan([node])
    assert first.sleep == ()
    assert plan([node], state=State(records=first.records), at=NOW + HOUR).sleep == ("n1",)
    worked = plan([replace(node, busy=True)], state=State(records=first.records), at=NOW + 29 * MINUTE)
    assert plan([node], state=State(records=worked.records), at=NOW + HOUR).sleep == ()


def test_stops_are_bounded_and_the_hungriest_nodes_go_first():
    nodes = [closed("n1", reason_at=NOW - 5), idle("n2"), idle("n3"), idle("n4")]
    watts = {"n2": {"busy_watts": 100}, "n3": {"busy_watts": 900}, "n4": {"busy_watts": 200}}
    decided = plan(nodes, hosts=watts, max_stopping=3)
    assert decided.sleep == ("n3", "n4") and decided.fates["n2"].reason is Reason.STOP_LIMIT


def test_boots_are_bounded_and_count_those_under_way():
    state = remembering(phase=Phase.BOOTING, since=NOW - 5, answered_at=NOW)
    decided = plan([asleep(f"n{number}") for number in range(1, 5)], [pending(min_nodes=4)], state=state, max_booting=3)
    assert decided.wake == ("n2", "n3") and decided.fates["n4"].reason is Reason.BOOT_LIMIT


def test_limit_restricts_what_is_acted_on_and_not_what_is_counted():
    nodes = [idle("n1"), idle("n2"), idle("n3")]
    decided = plan(nodes, spare_nodes=1, max_stopping=1, orders=Orders(limit=frozenset({"n3"})))
    assert reasons(decided) == {"n1": Reason.SPARE, "n2": Reason.OUTSIDE_LIMIT, "n3": Reason.IDLE}


def test_dry_run_plans_and_leaves_nothing_to_do():
    decided = plan([idle("n1"), asleep("n2"), booted("n3")], [pending(required_nodes=("n2",))], dry_run=True)
    assert (decided.sleep, decided.wake, decided.open) == (("n1",), ("n2",), ("n3",))
    assert not decided.actions.needing_ansible() and not decided.actions.open


def test_job_is_given_a_node_that_will_really_wake_before_one_in_a_dry_run():
    assert plan([asleep("n1"), asleep("n2")], [pending()], hosts={"n1": {"dry_run": True}}).actions.wake.keys() == {
        "n2"
    }


def test_pause_stops_waking_and_opening_too():
    decided = plan([asleep("n1"), booted("n2")], [pending(min_nodes=2)], state=State(control=Control(Mode.PAUSED)))
    assert not decided.actions.needing_ansible() and not decided.actions.open


def test_blind_pass_still_wakes_for_the_jobs_that_it_sees():
    assert plan([asleep("n1")], [pending()], blind="PrivateData").wake == ("n1",)


def test_disabled_node_is_passed_over_for_another():
    assert plan([asleep("n1"), asleep("n2")], [pending()], state=State(disabled={"n1": ""})).wake == ("n2",)


def test_spares_are_woken_when_jobs_take_them():
    decided = plan([idle("n1"), asleep("n2"), asleep("n3")], [pending(exclusive=True)], spare_nodes=1)
    assert reasons(decided) == {"n1": Reason.JOB, "n2": Reason.SPARE, "n3": Reason.NOT_NEEDED}
    assert decided.wake == ("n2",)


def test_node_that_is_awake_anyway_is_the_spare():
    assert plan([idle("n1"), idle("n2", MINUTE)], spare_nodes=1).sleep == ("n1",)


def test_booting_spare_is_not_woken_twice():
    state = remembering(phase=Phase.BOOTING, since=NOW - 5, answered_at=NOW)
    assert plan([asleep("n1"), asleep("n2")], state=state, spare_nodes=1).wake == ()


def test_spare_cpus_count_what_is_free_on_busy_nodes():
    nodes = [busy("n1", used_cpus=1), idle("n2"), idle("n3"), asleep("n4")]
    assert plan(nodes, spare_cpus=3).sleep == ("n2", "n3")
    assert plan(nodes, spare_cpus=4).sleep == ("n3",)
    assert plan(nodes, spare_cpus=12).wake == ("n4",)


def test_each_kind_of_node_is_a_pool_with_its_own_spares_unless_one_is_named():
    nodes = [idle("n1"), idle("n2"), idle("n3", cpus=8), idle("n4", cpus=8)]
    assert plan(nodes, spare_nodes=1).sleep == ("n2", "n4")
    named = plan(nodes, spare_nodes=1, pool="all")
    assert named.sleep == ("n2", "n3", "n4") and set(named.pools.values()) == {"all"}


FRIDAY_NINE_TO_FIVE = (Window(4 * 1440 + 9 * 60, 8 * 60),)


@pytest.mark.parametrize(
    ("minutes_after_eight", "zone", "awake"),
    [(45, "UTC", False), (55, "UTC", True), (539, "UTC", True), (540, "UTC", False), (0, "Europe/Madrid", True)],
)
def test_pool_is_awake_from_just_before_its_hours_to_their_end(minutes_after_eight, zone, awake):
    at = NOW + minutes_after_eight * MINUTE
    decided = plan([asleep("n1"), idle("n2")], keep_awake=FRIDAY_NINE_TO_FIVE, timezone=zone, at=at)
    assert (decided.wake, decided.sleep) == ((("n1",), ()) if awake else ((), ("n2",)))


def test_hours_without_a_zone_are_the_controllers():
    managed = site(["n1"], keep_awake=FRIDAY_NINE_TO_FIVE)
    woken = [decide(managed, snapshot([asleep("n1")]), State(), Moment(NOW, offset_s)).wake for offset_s in (0, HOUR)]
    assert woken == [(), ("n1",)]


def test_hours_run_over_the_end_of_the_week():
    monday_morning = NOW + (2 * 24 + 18) * HOUR
    assert plan([asleep("n1")], keep_awake=(Window(6 * 1440 + 22 * 60, 8 * 60),), at=monday_morning).wake == ("n1",)


@pytest.mark.parametrize(
    ("node", "phase"),
    [
        (asleep("n1"), Phase.ASLEEP),
        (booted("n1"), Phase.READY),
        (closed("n1", reason_at=NOW - 5), Phase.STOPPING),
        (closed("n1", reason_at=NOW - 5, busy=True), Phase.READY),
        (closed("n1", reason_at=None), Phase.STOPPING),
        (drained("n1", responding=False), Phase.FOREIGN),
        (asleep("n1", condition=Condition.INVALID), Phase.FOREIGN),
    ],
)
def test_without_a_store_the_marks_say_where_a_node_is(node, phase):
    assert plan([node]).records["n1"].phase is phase


def test_node_with_our_mark_that_has_left_the_inventory_is_warned_of():
    decided = decide(site(["n1"]), snapshot([idle("n1"), asleep("n2")]), State(), Moment(NOW))
    assert [warning.partition(":")[0] for warning in decided.warnings] == ["n2"]


def test_passes_limited_to_two_halves_do_not_hold_a_wide_jobs_nodes_for_each_other():
    assert plan([booted("n1"), booted("n2")], [pending(min_nodes=2)], orders=Orders(limit=N1)).open == ("n1",)


def test_node_that_was_just_opened_counts_as_coming_although_slurm_has_not_pinged_it():
    nodes = [idle("n1", responding=False), asleep("n2")]
    assert plan(nodes, [pending()], state=remembering(phase=Phase.OPENING, since=NOW - 2)).wake == ()
    assert plan(nodes, [pending()], state=remembering(phase=Phase.OPENING, since=NOW - HOUR)).wake == ("n2",)


def test_every_event_has_its_move_and_every_phase_can_be_entered_and_left():
    assert set(MOVES) == set(Event)
    assert {target for _, target in MOVES.values() if target} == set(Phase)
    ours = [sources for event, (sources, _) in MOVES.items() if event not in (Event.TAKEN, Event.RETURNED)]
    assert set().union(*ours) == set(Phase)


def test_node_cannot_be_stopped_without_having_been_closed():
    with pytest.raises(ValueError, match="stop cannot happen to a node that is awake"):
        move("n1", Record(), Event.STOP, NOW)


@pytest.mark.parametrize("half_open", [True, False])
def test_node_that_one_manager_has_in_service_is_opened_in_the_other_without_a_second_boot(half_open):
    found = plan([asleep("n1", half_open=half_open)])
    woken, _ = move("n1", found.records["n1"], Event.WAKE, NOW)
    heard = plan([closed("n1", half_open=half_open)], state=State(records={"n1": woken}), at=NOW + 30)
    assert heard.open == (("n1",) if half_open else ())
