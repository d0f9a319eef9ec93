import os
from contextlib import suppress
from itertools import count

import pytest
from msgspec.structs import replace

from clues_engine.control import advice
from clues_engine.control.advice import ON_ORDER, Advisor, Budget
from clues_engine.control.advice_pass import advise_if_due
from clues_engine.model.advice import Dial, Stage
from clues_engine.model.energy import Steps
from clues_engine.model.errors import CluesError, SchedulerError
from clues_engine.model.plan import Orders
from clues_engine.model.state import Control, Entry, Mode
from clues_engine.store.store import Store
from tests.builders import NOW
from tests.unit.advice.cluster import MEMORY_BOUND, Cluster, site

# Without mapping there is no annealing, which is slow.
STEPS = Steps(mapping=False)


class KilledError(BaseException):
    pass


class Desk(Cluster):
    """Each order starts afresh from the store, as a new process would."""

    def __init__(self, store):
        super().__init__()
        self.store, self.token = store, store.acquire(os.getpid())
        for minutes in (6000, 600, 60):
            self.submit(minutes, profile=MEMORY_BOUND, required_nodes=("n2",), dials={Dial.NICE: "3"})
        self.original = dict(self.details)

    def apply(self, budget=ON_ORDER):
        advisor = Advisor(self, self.store, self.token)
        return advisor.apply(advisor.advise(site(), self.snapshot(), STEPS), budget)

    def undo(self):
        return Advisor(self, self.store, self.token).undo()

    def dial(self, job, dial):
        return self.details[job].dials[dial]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: NOW)
    return Desk(Store.create(f"sqlite:///{tmp_path}/state.db"))


def test_nothing_compounds_and_undo_restores_every_field_and_forgets(desk):
    assert desk.apply().changed.keys() == {"1", "2", "3"}
    assert (desk.dial("3", Dial.LIMIT), desk.jobs["3"].priority > desk.jobs["1"].priority) == ("92", True)
    assert desk.apply().changed == {}
    desk.undo()
    assert (desk.details, desk.store.memos(advice.SCOPE).recall()) == (desk.original, {})


def test_kill_before_or_after_any_update_loses_no_original(desk):
    def kill_at(step):
        steps, plain = count(), Cluster.set

        def dying(job, dials):
            for act in (lambda: plain(desk, job, dials), lambda: None):
                if next(steps) == step:
                    raise KilledError
                act()

        desk.set = dying

    for step in range(18):
        kill_at(step)
        with suppress(KilledError):
            desk.apply()
            desk.undo()
        del desk.set
        if step % 2:
            desk.apply()
            assert desk.dial("3", Dial.LIMIT) == "92"
        assert (desk.undo().errors, desk.details) == ([], desk.original)


def test_field_that_someone_else_changed_stays_theirs_and_the_job_gets_full_speed(desk):
    desk.apply()
    desk.set("3", {Dial.LIMIT: "70", Dial.NICE: "50"})
    desk.apply()
    assert desk.details["3"].dials == {Dial.NICE: "50", Dial.PREFER: "", Dial.LIMIT: "70", Dial.NOTE: ""}
    desk.undo()
    assert (desk.dial("3", Dial.LIMIT), desk.dial("3", Dial.NICE)) == ("70", "50")


def test_job_that_starts_slowed_during_an_undo_keeps_its_time_until_it_is_requeued(desk):
    desk.apply()
    desk.before_change = lambda: desk.move("3", Stage.STARTED)
    assert (desk.undo().running, desk.dial("3", Dial.LIMIT)) == (["3"], "92")
    desk.before_change = lambda: None
    desk.move("3", Stage.WAITING)
    desk.undo()
    assert desk.details == desk.original


def test_held_job_keeps_our_nice_while_putting_it_back_would_release_it(desk):
    desk.apply()
    ours, desk.details["3"] = desk.dial("3", Dial.NICE), replace(desk.details["3"], nice_would_release=True)
    (error,) = desk.undo().errors
    assert "job 3 is held" in error
    assert desk.details["3"].dials == desk.original["3"].dials | {Dial.NICE: ours}
    desk.details["3"] = replace(desk.details["3"], nice_would_release=False)
    assert (desk.undo().errors, desk.details) == ([], desk.original)


def test_bounded_run_starts_at_the_head_of_the_queue_and_the_next_carries_on(desk):
    outcome = desk.apply(Budget(1, 60))
    assert (list(outcome.changed), outcome.remaining) == (["3"], 2)
    assert desk.apply().changed.keys() == {"1", "2"}


def test_refusal_is_reported_and_the_ended_jobs_are_forgotten(desk):
    def refuse():
        raise SchedulerError("Access/permission denied")

    desk.before_change = refuse
    outcome = desk.apply()
    assert (outcome.changed, set(outcome.errors)) == ({}, {"Access/permission denied"})
    desk.details.clear()
    desk.undo()
    assert desk.store.memos(advice.SCOPE).recall() == {}


def test_passes_advise_once_an_interval_and_not_when_held_back(desk, monkeypatch):
    calls = []
    monkeypatch.setattr(advice, "advise", lambda *arguments: calls.append(arguments) or (None, None, None))

    def advises(at, mode=Mode.RUNNING, limit=None, **settings):
        calls.clear()
        advise_if_due(site(**settings), Orders(limit=limit), desk.store, desk.token, mode, NOW + at)
        return bool(calls)

    assert [advises(0), advises(30), advises(61)] == [True, False, True]
    held_back = [{"mode": Mode.PAUSED}, {"mode": Mode.NO_SLEEP}, {"dry_run": True}, {"limit": frozenset({"n1"})}]
    assert not any(advises(200, **each) for each in held_back)


def test_apply_is_refused_in_a_dry_run_and_in_a_pause(desk):
    desk.store.release(desk.token)
    with pytest.raises(CluesError, match="clues_dry_run is on"):
        advice.apply(site(dry_run=True), STEPS)
    desk.store.set_control(Control(Mode.PAUSED), Entry(at=NOW, node=None, event="pause"))
    with pytest.raises(CluesError, match="paused"):
        advice.apply(site(state_url=desk.store.url), STEPS)
