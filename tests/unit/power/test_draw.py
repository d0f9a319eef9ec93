"""Speed and the power cap, in choosing nodes."""

from msgspec.structs import replace

from clues_engine.model.energy import EnergySettings
from clues_engine.model.plan import Moment
from clues_engine.model.reasons import Reason
from clues_engine.model.sharing import Share
from clues_engine.model.state import State
from clues_engine.power.decide import decide
from tests.builders import NOW, asleep, booted, busy, idle, pending, plan, site, snapshot

SLOW_AND_FAST = {"n1": {"busy_watts": 100}, "n2": {"busy_watts": 150, "share": Share(cpu_factor=2)}}


def capped(watts, nodes, jobs, **fields):
    """Each node draws 191 W at most, and 10 W asleep."""
    managed = replace(site([node.name for node in nodes], **fields), energy=EnergySettings(power_cap=watts))
    return decide(managed, snapshot(nodes, jobs), State(), Moment(NOW))


def test_node_with_more_watts_wakes_first_and_sleeps_last_if_it_takes_fewer_joules():
    assert plan([asleep("n1"), asleep("n2")], [pending()], hosts=SLOW_AND_FAST).wake == ("n2",)
    assert plan([idle("n1"), idle("n2")], hosts=SLOW_AND_FAST, max_stopping=1).sleep == ("n1",)


def test_with_no_watts_given_the_faster_node_wakes():
    assert plan([asleep("n1"), asleep("n2")], [pending()], hosts={"n2": {"share": Share(cpu_factor=2)}}).wake == ("n2",)


def test_no_node_is_woken_that_could_take_the_cluster_past_the_cap():
    nodes, jobs = [busy("n1"), asleep("n2"), asleep("n3")], [pending(exclusive=True), pending(exclusive=True)]
    decided = capped(500, nodes, jobs)
    assert (decided.wake, decided.fates["n3"].reason) == (("n2",), Reason.POWER_CAP)
    assert "572 W against 500" in str(decided.fates["n3"])
    assert capped(573, nodes, jobs).wake == ("n2", "n3")


def test_job_wider_than_the_cap_does_not_keep_its_woken_nodes_closed():
    decided = capped(300, [booted("n1"), asleep("n2")], [pending(min_nodes=2)])
    assert (decided.wake, decided.open) == ((), ("n1",))
