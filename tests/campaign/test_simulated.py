"""Whole passes on a simulated site, under whatever hypothesis can think of. See docs/campaign.md."""

import os
import random
from collections import Counter
from contextlib import ExitStack

from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from clues_engine.control import orders
from clues_engine.model.plan import Orders
from clues_engine.model.state import Mode
from tests.builders import HOUR
from tests.campaign.rough_world import BMC_FAULTS, RoughWorld
from tests.world import METHODS, kill

PASSES = int(os.environ.get("CLUES_CAMPAIGN_PASSES", 1000))
SEED = int(os.environ.get("CLUES_CAMPAIGN_SEED", 0))
NAMES = ("n1", "n2", "n3", "n4")
DAY = 24 * HOUR

nodes = st.sampled_from(NAMES)
# What follows each of the next passes: so many seconds, and then perhaps a job on so many nodes.
gaps = st.lists(
    st.sampled_from([(gap_s, width) for width in (0, 0, 0, 0, 0, 0, 0, 1, 1, 3) for gap_s in (30, 1, 5, 60, 120, 400)]),
    min_size=2,
    max_size=4,
)
jumps = st.sampled_from([-DAY, -HOUR, -90, 90, HOUR, DAY])


class Site(RuleBasedStateMachine):
    def __init__(self, folder, counts):
        super().__init__()
        self.folder, self.counts, self.world = folder, counts, None
        self.stack = ExitStack()
        self.unmarked = set()  # reopened by the administrator while they were off
        self.is_sound = False

    @initialize(
        methods=st.tuples(*[st.tuples(st.sampled_from(["bmc", *METHODS]), st.booleans())] * len(NAMES)),
        idle_time_s=st.sampled_from([0, 60]),
    )
    def build(self, methods, idle_time_s):
        hosts = {
            name: METHODS[method] | {"hard_off": cuts and METHODS[method].get("reads_power", True)}
            for name, (method, cuts) in zip(NAMES, methods, strict=True)
        }
        limits = {"max_booting": 2, "boot_timeout_s": 200, "idle_time_s": idle_time_s}
        self.world = self.stack.enter_context(RoughWorld(self.folder, NAMES, hosts=hosts, **limits).running())

    def go(self, gaps, order=None):
        self.is_sound = False
        for gap_s, width in gaps:
            self.world.rough_pass(order)
            self.world.wait(gap_s)
            if width and len(self.world.jobs()) < 5:
                self.world.submit(min_nodes=width, time_limit_s=100)

    @rule(width=st.sampled_from([1, 1, 2, 3]), length_s=st.sampled_from([20, 200]), gaps=gaps)
    def job_arrives(self, width, length_s, gaps):
        self.world.submit(min_nodes=width, time_limit_s=length_s)
        self.go(gaps)

    @rule(name=nodes, fault=st.sampled_from([*BMC_FAULTS, "fine", "fine"]), gaps=gaps)
    def bmc_changes(self, name, fault, gaps):
        self.world.machines[name].bmc = fault
        self.go(gaps)

    @rule(name=nodes, trait=st.sampled_from(["boots", "obeys", "healthy"]), value=st.booleans(), gaps=gaps)
    def machine_changes(self, name, trait, value, gaps):
        setattr(self.world.machines[name], trait, value)
        self.go(gaps)

    @rule(gaps=gaps, restarts=st.booleans())
    def scheduler_is_down_for_a_while(self, gaps, restarts):
        self.world.is_scheduler_down = True
        self.go(gaps)
        self.world.is_scheduler_down = False
        for name in NAMES if restarts else ():
            if self.world.node(name).closed:
                self.world.change(name, responding=True, daemon_started_at=None)
        self.go(gaps[:1])

    @rule(seconds=jumps, ours_alone=st.booleans(), gaps=gaps)
    def clock_jumps(self, seconds, ours_alone, gaps):
        if ours_alone:
            self.world.skew_s = 0 if self.world.skew_s else seconds
        else:
            self.world.jump(seconds)
        self.go(gaps)

    @rule(
        step=st.integers(0, 30), what=st.sampled_from(["kill", "job", "outage", "lost store", "overtaken"]), gaps=gaps
    )
    def pass_is_interrupted(self, step, what, gaps):
        world = self.world
        actions = {
            "kill": kill,
            "job": lambda: world.submit(time_limit_s=200),
            "outage": lambda: setattr(world, "is_scheduler_down", True),
            "lost store": world.lose_store,
            "overtaken": world.overtake,
        }
        world.interrupt(step, actions[what])
        self.go(gaps)
        world.interrupt(None, None)
        world.is_scheduler_down = False

    @rule(gaps=gaps)
    def jobs_land_just_before_each_drain(self, gaps):
        self.world.jobs_race_drains = True
        self.go(gaps)
        self.world.jobs_race_drains = False

    @rule(gaps=gaps)
    def store_is_lost(self, gaps):
        self.world.lose_store()
        self.go(gaps)

    @rule(name=nodes, act=st.sampled_from(["drain", "undrain", "power button", "wake", "sleep"]), gaps=gaps)
    def administrator_interferes(self, name, act, gaps):
        world, machine = self.world, self.world.machines[name]
        if act == "drain":
            world.drain(name)
        elif act == "power button":
            world.press_power_button(name)
        # To reopen a node that the scheduler wrongly takes for up loses jobs, with or without CLUES.
        elif act == "undrain" and (machine.is_up(world.now) or not (machine.off_at or world.node(name).responding)):
            world.undrain(name)
            self.unmarked |= set() if machine.is_up(world.now) else {name}
        elif act in ("wake", "sleep"):
            self.go([(1, 0)], Orders(limit=frozenset([name]), **{act: frozenset([name])}))
        self.go(gaps)

    @rule(mode=st.sampled_from(Mode), gaps=gaps)
    def operator_holds_everything_for_a_while(self, mode, gaps):
        self.go([(1, 0)])
        orders.set_mode(self.world.store, mode, "pause")
        self.go(gaps)
        self.world.resume()

    @invariant()
    def no_job_is_lost_and_nothing_busy_or_not_ours_is_touched(self):
        world = self.world
        assert not world.harm and not world.lost_jobs
        assert all(world.node(name).closed and world.node(name).reason == "repair" for name in world.theirs)
        self.is_sound = True

    def teardown(self):
        try:
            if self.is_sound:
                under_faults = self.world.passes
                self.mend()
                self.settle()
                self.counts.update(sites=1, passes=self.world.passes, under_faults=under_faults)
        finally:
            self.stack.close()
            if self.world:
                note("\n".join(map(str, [*self.world.story, *self.world.machines.items()])))

    def mend(self):
        """The administrator repairs the hardware, and does for each node only what the manual asks."""
        world = self.world
        world.skew_s = 0
        for machine in world.machines.values():
            machine.bmc, machine.boots, machine.obeys, machine.healthy = "fine", True, True, True
        world.wait(120)
        for name, machine in world.machines.items():
            hangs = machine.on and machine.up_at is None
            machine.on &= not hangs
            if hangs or name in world.theirs or name in self.unmarked:
                world.press_power_button(name)
        world.wait(200)
        for name in list(world.theirs):
            world.undrain(name)

    def settle(self):
        """Every job runs, one that needs every node too, and then all nodes sleep and are left in peace."""
        world = self.world
        world.submit(min_nodes=len(NAMES), time_limit_s=20)
        for turn in range(100):
            self.go([(100, 0)])
            if not world.jobs() and not world.powered():
                break
            if turn % 10 == 9:
                # Quarantine ends by itself. The brake and a distrusted BMC wait for an operator.
                world.resume()
                records = world.store.state().records
                orders.forget_failures(world.store, [name for name in records if records[name].distrusted])
                world.wait(DAY)
        assert not world.jobs() and not world.powered(), world.powered()
        self.go([(400, 0)] * 2)
        world.calls.clear()
        assert world.rough_pass() == [] and {command for command, _ in world.calls} <= {"query", "meter"}
        self.no_job_is_lost_and_nothing_busy_or_not_ours_is_touched()


def test_no_job_is_lost_nothing_foreign_is_touched_and_the_site_settles_once_faults_stop(tmp_path):
    counts, round_seed = Counter(), SEED
    options = settings(
        max_examples=min(30, 1 + PASSES // 60),
        stateful_step_count=25,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        phases=[Phase.generate, *[Phase.shrink] * bool(os.environ.get("CLUES_CAMPAIGN_SHRINK"))],
    )
    while counts["passes"] < PASSES:
        run_state_machine_as_test(seed(round_seed)(lambda: Site(tmp_path, counts)), settings=options)
        print(f"seed {round_seed}: {counts['passes']:,} passes so far, {counts['under_faults']:,} of them", end=" ")
        print(f"under faults, on {counts['sites']:,} sites", flush=True)
        round_seed += 1


def test_store_in_memory_leads_passes_as_the_real_one_does(tmp_path):
    def story(in_memory):
        chance, hosts = random.Random(1), dict(zip(NAMES, METHODS.values(), strict=False))
        with RoughWorld(tmp_path, NAMES, hosts=hosts, idle_time_s=0).running(in_memory=in_memory) as world:
            world.machines["n1"].boots = False
            for turn in range(24):
                world.rough_pass()
                world.wait(chance.choice([30, 400]))
                if turn % 8 == 2:
                    world.submit(min_nodes=2)
                if turn == 12:
                    world.lose_store()
            return world.story

    real = story(in_memory=False)
    assert story(in_memory=True) == real and {"boot_failed", "opened", "found_asleep"} <= {each[2] for each in real}
