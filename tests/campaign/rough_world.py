"""The simulated site, with BMCs that are slow or lie, clocks that jump, and passes that can be interrupted anywhere."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from msgspec.structs import replace

from clues_engine.control.passes import run_pass
from clues_engine.lrms.simulated import Simulated
from clues_engine.model.errors import CluesError, SchedulerError
from clues_engine.model.plan import Orders
from clues_engine.store.store import Store
from tests.builders import NOW
from tests.campaign.memory_store import MemoryStore, stores_in_memory
from tests.world import Killed, World

# Beside World's. "slow" takes its time to answer, "late" answers at once and acts a minute later,
# "idle" agrees to everything and does nothing, and the last two obey but always give the same reading.
BMC_FAULTS = ("dead", "mute", "deaf", "slow", "late", "idle", "says on", "says off")
SLOW_S, LATE_S = 25, 60


class _InMemory(Simulated):
    """The world's own view of the scheduler, which no outage touches."""

    def __init__(self, snapshot):
        self.write(snapshot)

    def write(self, snapshot):
        self._snapshot = snapshot

    def read(self, expected=()):
        return self._snapshot


class RoughWorld(World):
    def __init__(self, folder, *args, **settings):
        self.skew_s, self.jumped_s, self.is_scheduler_down, self.passes = 0, 0, False, 0
        self.jobs_race_drains = False
        self.story = []  # every line of history, from stores that were lost too
        self.harm = []  # what a pass did that it must never do
        self.theirs = {}  # the nodes that an administrator has drained, and in or after which pass
        self._steps_left, self._interruption = None, None
        super().__init__(folder, *args, **settings)
        self.scheduler = _InMemory(self.scheduler.read())

    @contextmanager
    def running(self, *, in_memory=True):
        """Passes within this meet the world's faults, and go by its clocks."""
        own, kind = self.scheduler, MemoryStore if in_memory else Store
        save = kind.save

        def save_and_tell(store, token, records, entries=(), **more):
            save(store, token, records, entries, **more)
            self.story += [(round(self.now - NOW), each.node, str(each.event), each.output) for each in entries]

        def close(_, names, reason):
            if self.jobs_race_drains and names:
                self.submit(time_limit_s=200)
            own._change(names, closed=True, ours=True, reason=reason, reason_at=self.now)

        stand_ins = {
            "read": lambda _, expected=(): own.read(),
            "close": close,
            "open": lambda _, names: own._change(names, closed=False, ours=False, reason=""),
        }
        with ExitStack() as stack:
            self._stores = stack.enter_context(stores_in_memory()) if in_memory else None
            for name, method in stand_ins.items():
                stack.enter_context(patch.object(Simulated, name, self._stepping(method, of_scheduler=True)))
            stack.enter_context(patch.object(kind, "save", self._stepping(save_and_tell, of_scheduler=False)))
            stack.enter_context(patch("time.time", lambda: self.now + self.skew_s))
            stack.enter_context(patch("time.monotonic", lambda: self.now - self.jumped_s))
            yield self

    def lose_store(self):
        if self._stores is None:
            super().lose_store()
        else:
            self._stores.clear()

    def overtake(self):
        """The store is lost, and with it the lease, so another controller runs passes while this one is held up."""
        self.lose_store()
        for _ in range(3):
            self.rough_pass()
            self.wait(5)

    def jump(self, seconds):
        """Set every clock of the site. Boots, shutdowns and jobs still take as long, and old time stamps stay."""
        for machine in self.machines.values():
            if machine.up_at is not None and machine.daemon_started_at == machine.up_at > self.now:
                machine.daemon_started_at += seconds
            for timer in ("up_at", "off_at", "last_heard"):
                if (at := getattr(machine, timer)) is not None:
                    setattr(machine, timer, at + seconds)
        snapshot = self.scheduler.read()
        jobs = tuple(replace(job, end_at=job.end_at + seconds) if job.nodes else job for job in snapshot.jobs)
        self.scheduler.write(replace(snapshot, jobs=jobs))
        self.now += seconds
        self.jumped_s += seconds

    def drain(self, name):
        self.change(name, closed=True, ours=False, reason="repair")
        self.theirs.setdefault(name, self.passes)

    def undrain(self, name):
        self.change(name, closed=False, ours=False, reason="")
        self.theirs.pop(name, None)

    def press_power_button(self, name):
        super()._switch(replace(self.site.hosts[0], name=name, reads_power=False), "on")

    def interrupt(self, after_steps, action):
        """Have this happen within a later pass. A step is the moment before or after a call that changes or reads."""
        self._steps_left, self._interruption = after_steps, action

    def _step(self):
        if self._steps_left is not None:
            self._steps_left -= 1
            if self._steps_left < 0:
                self._steps_left = None
                self._interruption()

    def _stepping(self, method, *, of_scheduler):
        def call(*args, **options):
            self._step()
            if of_scheduler and self.is_scheduler_down:
                raise SchedulerError("the scheduler does not answer")
            result = method(*args, **options)
            self._step()
            return result

        return call

    def rough_pass(self, orders=None):
        """Returns its errors. Any exception that the command would not turn into a message fails the test."""
        self.passes += 1
        try:
            return list(run_pass(self.site, orders or Orders(), self.act).result.errors)
        except (Killed, CluesError) as error:
            return [repr(error)]
        finally:
            self.wait(0)

    def _judge(self, name, command):
        if self.theirs.get(name, self.passes) < self.passes:
            self.harm.append(f"{command} was sent to {name}, which an administrator had drained")
        if command in ("off", "cut") and (self.node(name).busy or not self.node(name).closed):
            self.harm.append(f"{command} was sent to {name}, which was busy or open")

    def _switch(self, host, command):
        machine = self.machines[host.name]
        fault = machine.bmc if host.reads_power else "fine"
        if fault == "slow":
            self.wait(SLOW_S)
        if command in ("on", "off", "cut"):
            self._judge(host.name, command)
        was_on, was_stopping = machine.on, machine.off_at
        outcome = super()._switch(host, "query" if fault == "idle" else command)
        if fault == "late" and machine.off_at and not was_stopping:
            machine.off_at += LATE_S
        if fault == "late" and machine.up_at and not was_on:
            machine.up_at += LATE_S
            machine.daemon_started_at += 0 if machine.keeps_daemon else LATE_S
        return replace(outcome, powered=fault == "says on") if fault.startswith("says") else outcome

    def _stop_on_node(self, host):
        self._judge(host.name, "off")
        return super()._stop_on_node(host)
