"""Runs whose readers are stuck, whose streams are closed, or that wait long."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clues_engine.model.sharing import Aim, Claim, Hold, Standing
from clues_engine.sharing import NoHostError, view
from tests.integration.sharing.local import member
from tests.support import eventually, is_alive, process_state, stretched

FLOOD = "echo $$; head -c 600000 /dev/zero; touch full; exec yes"


def is_stopped(pid):
    return process_state(pid) == "T"


def seat(aim, resource="cad", amount=1):
    return Claim(aim=aim, holds=(Hold(resource=resource, amount=amount),))


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN])
def test_run_whose_output_nobody_reads_can_be_stopped_continued_and_ended(site, number):
    site.publish(member("a"), silence_timeout_s=stretched(1))
    with site.start("run", "sh", "-c", FLOOD, process_group=0) as run:
        try:
            pid = run.stdout.readline()
            eventually((site.folder / "full").exists)
            run.send_signal(number)
            eventually(lambda: is_stopped(run.pid) and is_stopped(pid))
            assert site.desk.claims.read(time.time() + 3600)
            run.send_signal(signal.SIGCONT)
            eventually(lambda: not is_stopped(pid))
            run.terminate()
            assert (run.wait(30), is_alive(pid), site.claims()) == (-signal.SIGTERM, False, [])
        finally:
            run.kill()


def test_task_that_stops_itself_stops_the_others_and_all_go_on_together(site):
    script = "if mkdir first 2>/dev/null; then until [ -s other ]; do sleep 0.05; done; kill -TSTP $$; touch go; "
    script += "else echo $$ > other; until [ -e go ]; do sleep 0.05; done; fi"
    with site.start("run", "-n", 2, "-p", "bash", "-c", script, process_group=0) as run:
        try:
            eventually(lambda: is_stopped(run.pid) and is_stopped((site.folder / "other").read_text()))
            run.send_signal(signal.SIGCONT)
            assert run.wait(30) == 0
        finally:
            run.kill()


def test_closed_streams_are_not_mistaken_for_the_claim(site):
    script = "cat; echo out; echo error >&2; touch said; until [ -e seen ]; do sleep 0.05; done"
    with site.start("run", "-v", "sh", "-c", script, preexec_fn=lambda: os.closerange(0, 3)) as run:
        eventually((site.folder / "said").exists)
        aims = [each.claim.aim for each in site.claims()]
        (site.folder / "seen").touch()
        assert (run.wait(30), aims) == (0, [Aim.RUN])


def test_interrupt_while_it_waits_ends_it_by_the_signal(site):
    site.publish(member("a"), licences=(("cad", 1.0),))
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with site.desk.claims.hold(seat(Aim.RUN)), site.start("run", "-R", "rusage[cad=1]", "true", **default) as run:
        assert b"waiting" in run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert (run.wait(30), len(site.claims())) == (-signal.SIGINT, 1)


def test_second_alternative_is_used_while_the_first_is_awaited(site):
    site.publish(member("a"), licences=(("cad", 1.0), ("lite", 1.0)))
    with site.desk.claims.hold(seat(Aim.WAIT)):
        assert site.network.run(["true"], "rusage[cad=1 || lite=1]", stdin=None, timeout_s=10).returncode == 0


def test_waiter_outlasts_its_readings(site, monkeypatch):
    monkeypatch.setattr(view, "USABLE_FOR_S", 0)
    site.publish(member("a"), licences=(("cad", 1.0),), load_max_age_s=1)
    readings = set()

    def read_again_twice():
        readings.update(path.read_bytes() for path in site.folder.glob("cache/**/matrix.json"))
        return len(readings) > 3 or run.done()

    with ThreadPoolExecutor(1) as pool, site.desk.claims.hold(seat(Aim.RUN)):
        run = pool.submit(site.network.run, ["true"], "rusage[cad=1]", stdin=None)
        eventually(read_again_twice)
    assert run.result().returncode == 0


def test_waiter_that_has_no_host_lets_others_have_the_seat(site):
    site.publish(member("a"), member("b"), licences=(("cad", 1.0),))
    with ThreadPoolExecutor(1) as pool:
        with site.desk.claims.hold(seat(Aim.RUN)):
            first = pool.submit(site.network.run, ["true"], "rusage[cad=1]", hosts="a", stdin=None, wait=True)
            eventually(lambda: len(site.claims()) == 2)
            site.tell(a=(Standing.TAKEN, "it holds a job"))
        try:
            assert site.network.run(["true"], "rusage[cad=1]", stdin=None, timeout_s=10).host == "b"
        finally:
            site.tell()
    assert first.result().host == "a"


def test_many_tasks_on_one_host_do_not_all_log_in_at_once(site, fake_ssh, tmp_path):
    site.publish(member("far", is_local=False))
    ssh = tmp_path / "bin/ssh"
    crowd = (
        f"touch {tmp_path}/$$.in; sleep 0.2; [ $(ls {tmp_path}/*.in | wc -l) -lt 8 ] || exit 255; rm {tmp_path}/$$.in"
    )
    ssh.write_text(ssh.read_text().replace("while", f"{crowd}; while"))
    assert [each.returncode for each in site.network.run_many(["true"], "span[hosts=1]", count=9)] == [0] * 9
    (tmp_path / "dead-far").touch()
    with pytest.raises(NoHostError, match="No route to host"):
        site.network.run_many(["true"], "span[hosts=1]", count=9)
