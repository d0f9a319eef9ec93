"""The simulated site under Slurm's own power saving. Its programs are never run, so passes alone must do their work."""

from msgspec.structs import replace

from clues_engine.model.cluster import Condition, Saving
from clues_engine.model.job import JobState, Wait
from clues_engine.model.site import SlurmMode
from tests.world import World

SUSPEND_TIMEOUT_S, RESUME_TIMEOUT_S = 450, 600


class NativeWorld(World):
    def __init__(self, folder, *args, **settings):
        self.called_at, self.requeued = {}, []
        self.times_boots_out = self.calls_programs = True
        super().__init__(folder, *args, slurm_mode=SlurmMode.NATIVE, **settings)

    def saving(self):
        return {node.name: node.saving for node in self.scheduler.read().nodes}

    def wait(self, seconds):
        self.now += seconds
        snapshot = self.scheduler.read()
        nodes = {node.name: self._power_save(node) for node in snapshot.nodes}
        jobs = [job for each in snapshot.jobs if (job := self._advance(each, nodes))]
        self.scheduler.write(replace(snapshot, nodes=tuple(nodes.values()), jobs=tuple(jobs)))

    def submit_with_reboot(self, name):
        self.change(name, saving=Saving.BOOTING, condition=Condition.POWER_SAVING)
        self.called_at[name] = self.now
        return self.submit(required_nodes=(name,))

    def _enter(self, node, saving, **fields):
        self.called_at[node.name] = self.now
        return replace(node, saving=saving, condition=Condition.POWER_SAVING if saving else None, **fields)

    def _power_save(self, node):
        machine, since = self.machines[node.name], self.called_at.get(node.name, self.now)
        if node.saving in (Saving.GIVEN_UP, Saving.SURPRISED, Saving.BLANK) and not node.closed:
            node = self._enter(node, None if node.responding else Saving.OFF)
        seen = self._seen(node)
        node = replace(node, reason_at=seen.reason_at)
        registers = machine.is_up(self.now) and machine.daemon_started_at != node.daemon_started_at
        if registers and node.saving not in (None, Saving.STOPPING):
            is_drained = node.closed and node.saving is not Saving.GIVEN_UP
            saving = Saving.BLANK if is_drained else None if node.saving is Saving.BOOTING else Saving.SURPRISED
            seen = replace(seen, closed=True, ours=False, reason="") if saving else seen
            return replace(seen, saving=saving, condition=None, last_busy_at=self.now)
        match node.saving:
            case Saving.STOP_ASKED if not node.busy:
                return self._enter(node, Saving.STOPPING)
            case Saving.STOPPING if self.now - since > SUSPEND_TIMEOUT_S:
                return self._enter(node, Saving.OFF)
            case Saving.WAKE_ASKED:
                return self._enter(node, Saving.BOOTING)
            case Saving.BOOTING if self.times_boots_out and self.now - since > RESUME_TIMEOUT_S:
                down = {"closed": True, "responding": False, "reason": "ResumeTimeout reached", "reason_at": self.now}
                return self._enter(node, Saving.GIVEN_UP, **down)
        return node if node.saving else seen

    def _advance(self, job, nodes):
        if job.state is JobState.PENDING:
            job = self._allocate(job, nodes)
        if not job.configuring:
            return job if self._goes_on(job, nodes) else None
        savings = {nodes[name].saving for name in job.nodes}
        if Saving.GIVEN_UP in savings:
            self.requeued.append(job.id)
            nodes |= {name: replace(nodes[name], busy=False, used_cpus=0) for name in job.nodes}
            return replace(job, state=JobState.PENDING, wait=Wait.NODES, nodes=(), configuring=False, start_at=None)
        if savings == {None}:
            nodes |= {name: replace(nodes[name], only_configuring=False) for name in job.nodes}
            return replace(job, configuring=False, start_at=self.now, end_at=self.now + job.request.time_limit_s)
        return job

    def _allocate(self, job, nodes):
        usable = [
            node
            for name, node in nodes.items()
            if name in (job.request.required_nodes or nodes)
            and not (node.closed or node.busy or node.saving in (Saving.STOP_ASKED, Saving.STOPPING))
        ]
        taken = sorted(usable, key=lambda node: node.saving is not None)[: job.request.min_nodes]
        if len(taken) < job.request.min_nodes:
            return job
        for node in taken:
            booting = self._enter(node, Saving.BOOTING) if node.saving is Saving.OFF and self.calls_programs else node
            nodes[node.name] = replace(booting, busy=True, used_cpus=4, only_configuring=True)
        names = tuple(node.name for node in taken)
        return replace(job, state=JobState.RUNNING, wait=None, nodes=names, configuring=True, start_at=self.now)


def asleep(folder, *args, **settings):
    world = NativeWorld(folder, *args, **settings)
    assert world.run(600) == [] and not world.powered() and set(world.saving().values()) == {Saving.OFF}
    world.calls.clear()
    return world
