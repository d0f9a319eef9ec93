"""The controller's side of a release, against scripted nodes and a scripted Slurm."""

import time
from types import SimpleNamespace

import pytest

from clues_engine.checkpoint.dispatch import Dispatcher
from clues_engine.checkpoint.problem import Bandwidth
from clues_engine.control.errands import release
from clues_engine.lrms.slurm.moves import Running
from clues_engine.model.scheduler import SlurmAccess


def job(job_id, *nodes, leader=None, requeues=True):
    return Running(
        id=job_id, alias=leader or job_id, user="alice", nodes=nodes, requeues=requeues, restarts=0, state="RUNNING"
    )


class Office:
    """Both the links and Slurm. Each job has a command on each of its nodes, and one image arrives at each poll."""

    def __init__(self, jobs):
        self.jobs, self.log, self._news = {each.id: each for each in jobs}, [], []

    def open(self, host, **_):
        here = [each.id for each in self.jobs.values() if host in each.nodes]
        tasks = [{"id": each, "job": each, "size_mb": 1, "unsaved_cpu_s": 9} for each in here]
        self._news += [(host, {"event": "offer", "tasks": tasks, "evict_in_s": None})]
        self._news += [(host, {"event": "free", "notes": []})]

    def send(self, host, do, task, **_):
        if do == "save":
            self._news.append((host, {"event": "saved", "task": task, "ok": True, "size_mb": 1, "cpu_s": 9}))

    def poll(self, _):
        news, self._news = self._news[:1], self._news[1:]
        self.log += [f"saved {each['task']}" for _, each in news if each["event"] == "saved"]
        return news

    def running(self):
        return self.jobs

    def requeue(self, asked):
        self.log.append(f"requeued {asked.alias}")
        self.jobs = {each.id: each for each in self.jobs.values() if each.alias != asked.alias}
        return True

    def were_requeued(self, _):
        return {}


@pytest.fixture
def run(monkeypatch):
    def run(*jobs, delay_s=60):
        office, lending = Office(jobs), SimpleNamespace(owner_idle_s=1, owner_load=1)
        monkeypatch.setattr(release, "Moves", lambda _: office)
        hosts = {name: SimpleNamespace(node_name=name, lending=lending) for name in ("w1", "w2")}
        work, deadlines = SimpleNamespace(hosts=hosts, slurm=SlurmAccess()), dict.fromkeys(hosts, time.time() + delay_s)
        done = release.Releasing(work, deadlines, office, Dispatcher(Bandwidth(aggregate_mb_s=(100,)), 0.1)).run()
        return done, office.log

    return run


def test_heterogeneous_job_is_requeued_once_and_only_when_all_its_components_are_saved(run):
    done, log = run(job("1", "w1"), job("2", "w2", leader="1"))
    assert sorted(log[:2]) == ["saved 1", "saved 2"] and log[2:] == ["requeued 1"]
    assert [each.outcome for each in done.jobs] == ["saved", "saved"]


def test_job_that_also_ran_on_a_server_is_not_called_saved(run):
    [result] = run(job("1", "n1", "w1"))[0].jobs
    assert (result.outcome, result.reason, result.lost_cpu_s) == ("requeued", "what it ran on n1 was not saved", None)


def test_release_that_begins_after_its_deadline_still_requeues(run):
    assert run(job("1", "w1"), delay_s=-10)[1] == ["requeued 1"]


def test_machine_with_no_process_is_not_free_while_a_job_holds_it(run, monkeypatch):
    monkeypatch.setattr(release, "_LEAST_S", 0.1)
    hosts = run(job("1", "w1", requeues=False), delay_s=-10)[0].hosts
    assert (hosts["w1"].free_at, hosts["w1"].error) == (None, "job 1 still held it at the deadline")
    assert hosts["w2"].free_at
