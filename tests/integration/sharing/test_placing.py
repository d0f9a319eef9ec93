"""Where runs go, what they wait for, and what they are told."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from clues_engine.cli import main
from clues_engine.model.hours import WEEK_MINUTES, Window
from clues_engine.model.lending import Lending
from clues_engine.model.sharing import Aim, Claim, Hold, Standing
from clues_engine.sharing import InputError, Network, NoHostError, placer, scout
from tests.integration.sharing.local import member
from tests.support import eventually

ASLEEP = (Standing.ASLEEP, "it is asleep")


def far(name, **options):
    return member(name, is_local=False, **options)


def where(site, requirement="", **options):
    return site.network.run(["true"], requirement, stdin=None, **options).host


@pytest.fixture
def clues(site, capsys):
    def run(*words):
        return main(list(words)), *capsys.readouterr()

    return run


def test_hosts_and_load_have_the_columns_of_lshosts_and_lsload(site, clues, fake_ssh, tmp_path):
    (tmp_path / "dead-gone").touch()
    busy = member("busy", limits=(("mem", 1e12),))
    site.publish(member("a", {"gpu": 2.0, "fast": 1.0}), busy, member("desk", is_server=False), far("gone"))
    rows = [line.split() for line in clues("hosts")[1].splitlines()]
    assert " ".join(rows[0]) == "HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES"
    assert (rows[1][1], rows[1][7:], rows[3][7]) == (os.uname().machine.upper(), ["Yes", "(gpu=2", "fast)"], "No")
    rows = [line.split() for line in clues("load")[1].splitlines()]
    assert " ".join(rows[0]) == "HOST_NAME status r15s r1m r15m ut pg ls it tmp swp mem"
    assert [row[:2] for row in rows[1:]] == [["a", "ok"], ["busy", "busy"], ["gone", "unavail"]]
    assert rows[2][-1].startswith("*") and rows[1][5].endswith("%")
    (found,) = json.loads(clues("load", "--json", "-R", "gpu>1 && tmp>0")[1])["hosts"]
    tmp = os.statvfs("/tmp")
    assert found["name"] == "a" and found["tmp"] == pytest.approx(tmp.f_bavail * tmp.f_frsize / 2**20, rel=0.2)
    assert clues("load", "-I", "mem:cpu", "-n", "1")[1].split()[:5] == ["HOST_NAME", "status", "mem", "r1m", "a"]


def test_load_is_ordered_by_its_indices_unless_the_requirement_has_an_order(site, clues, monkeypatch):
    asked = []
    monkeypatch.setattr(Network, "load", lambda _, requirement, **__: asked.append(requirement) or [])
    for requirement in ("recorder", "order[ut]"):
        clues("load", "-I", "mem", "-R", requirement)
    assert asked == ["recorder order[mem]", "order[ut]"]


def test_matrix_that_is_not_utf8_only_costs_probes(site):
    (site.desk.path / "matrix.json").write_bytes(b'{"stopped_at": "\xff"}')
    assert where(site) in ("a", "b")


def test_bad_input_is_refused_with_its_place_or_the_nearest_name(site, clues):
    status, _, said = clues("run", "-R", "swp>100 && mme>5", "true")
    assert status == 2 and "did you mean mem?" in said and said.endswith("             ^\n")
    assert "did you mean a?" in clues("run", "-m", "aa", "true")[2]
    assert "cannot be reserved" in clues("run", "-R", "rusage[type=1]", "true")[2]
    with pytest.raises(InputError, match="null byte"):
        site.network.run(["echo", "\0"])


def test_message_says_which_term_ruled_out_how_many(site):
    site.publish(member("a"), member("b", {"gpu": 1.0}), member("c", {"gpu": 1.0}), member("d", {"gpu": 1.0}, 2))
    site.tell(b=(Standing.TAKEN, "it holds a job"), c=(Standing.TAKEN, "it holds a job"))
    with pytest.raises(NoHostError) as refusal:
        where(site, "gpu && ncpus>2")
    for part in ('"it holds a job" rules out 2 (b,c)', "gpu rules out 1 (a)", "ncpus>2 rules out 1 (d)"):
        assert part in str(refusal.value)


def test_silent_host_is_unavail_and_is_not_waited_for(site, fake_ssh, monkeypatch):
    monkeypatch.setattr(placer, "HURRIED_S", scout.HURRIED_S)
    site.publish(far("silent"), far("well"), probe_timeout_s=3600)
    assert where(site) == "well"
    fake_ssh.unlink()
    assert where(site) == "well" and "silent" not in fake_ssh.read_text()


def test_host_is_checked_again_just_before_it_is_used(site, fake_ssh, tmp_path):
    site.publish(far("fast", cpu_factor=9), far("slow"))
    assert where(site) == "fast"
    (tmp_path / "dead-fast").touch()
    assert where(site) == "slow"
    with pytest.raises(NoHostError, match=r"^the one host .* cannot enter the working directory"):
        where(site, cwd="/nowhere", hosts="slow", wait=True, timeout_s=30)


def test_login_takes_only_the_address_and_port_from_the_inventory(site, fake_ssh, tmp_path, clues):
    login = {"ansible_user": "admin", "ansible_ssh_private_key_file": "/keys/admin", "ansible_become": True}
    login |= {"ansible_host": "10.0.0.9", "ansible_port": 2222, "ansible_ssh_common_args": "-o User=admin"}
    hosts = {"n1": login | {"clues_lrms": "none"}, "n2": {"ansible_connection": "local", "clues_lrms": "none"}}
    (tmp_path / "site.json").write_text(json.dumps({"clues_nodes": {"hosts": hosts}}))
    done = site.clues("run", "-i", "site.json", "-m", "n[1-2]", "--each", "--label", "echo", "hello")
    assert (done.returncode, done.stdout) == (0, b"n1: hello\nn2: hello\n")
    assert "-p 2222 -- 10.0.0.9 exec python3" in (log := fake_ssh.read_text())
    assert not [word for word in ("admin", "sudo", "n2") if word in log]


def test_simultaneous_runs_spread_out(site, tmp_path):
    site.publish(*(member(name, cpus=4) for name in "abc"), load_max_age_s=600)
    site.network.load()
    script = "touch $$.up; until [ $(ls *.up | wc -l) = 3 ]; do sleep 0.05; done"
    with ThreadPoolExecutor(3) as pool:
        runs = [
            pool.submit(site.network.run, ["sh", "-c", script], "order[r15m]", cwd=tmp_path, stdin=None) for _ in "123"
        ]
    assert sorted(run.result().host for run in runs) == ["a", "b", "c"]


def test_runs_wait_their_turn_for_a_licence(site, tmp_path):
    site.publish(member("a"), licences=(("cad", 2.0),))

    def hold(amount):
        return site.desk.claims.hold(Claim(aim=Aim.RUN, hosts=("a",), holds=(Hold(resource="cad", amount=amount),)))

    def run(seats):
        argv, asked = ["sh", "-c", f"echo {seats} >> order"], f"select[cad>0] rusage[cad={seats}]"
        return site.network.run(argv, asked, cwd=tmp_path, stdin=None)

    with ThreadPoolExecutor(2) as pool, hold(1):
        # The second would fit at once, and must not pass the first.
        for count, seats in enumerate((2, 1), 2):
            pool.submit(run, seats)
            eventually(lambda: len(site.claims()) == count)  # noqa: B023
        assert [(each.name, each.used) for each in site.network.licences()] == [("cad", 1)]
        with pytest.raises(NoHostError, match="other runs hold or await the 2 of cad"):
            where(site, "rusage[cad=1]", timeout_s=0.1)
    assert (tmp_path / "order").read_text().split() == ["2", "1"]
    with pytest.raises(NoHostError, match="it needs 3 of cad, and the site has 2"):
        run(3)


def test_several_tasks_keep_to_span_and_same(site):
    kinds = {"a": "old", "b": "new", "c": "new"}
    site.publish(*(member(name, {"model": kind}, cpu_factor=1 + (kind == "old")) for name, kind in kinds.items()))
    done = site.network.run_many(["echo", "hi"], "span[ptile=2] same[model]", count=3, capture_output=True)
    assert {each.host for each in done} == {"b", "c"} and [each.stdout for each in done] == [b"hi\n"] * 3
    with pytest.raises(NoHostError, match="needs 4 hosts, and 3 of the 3 will do"):
        site.network.run_many(["true"], count=4)


def test_sleeping_host_is_called_for_only_when_no_awake_one_will_do(site):
    site.publish(member("a"), member("big", {"gpu": 1.0}, cpu_factor=9))
    site.tell(big=ASLEEP)
    assert where(site) == "a"
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(where, site, "gpu")
        assert eventually(site.claims)[0].claim == Claim(aim=Aim.WAKE, hosts=("big",))
        site.tell()
    assert (run.result(), site.notes, site.claims()) == ("big", ["waiting for big to wake"], [])


def test_refusal_to_wake_and_a_controller_that_has_stopped_are_told(site):
    site.publish(member("a"))
    site.tell(a=ASLEEP)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(where, site)
        site.tell(refused={eventually(site.claims)[0].id: "over the quota"}, a=ASLEEP)
    assert "over the quota" in str(run.exception())
    site.tell(at=time.time() - 1200, a=ASLEEP)
    with pytest.raises(NoHostError, match="no pass has run for 20m"):
        where(site)


def test_host_that_a_pass_gives_up_between_the_choice_and_the_start_is_not_used(site, fake_ssh, tmp_path):
    site.publish(far("first", cpu_factor=9), far("second"))
    site.network.load()
    site.tell(first=(Standing.CLOSED, "it is going"))
    (site.desk.path / "hosts.json").rename(tmp_path / "later.json")
    site.tell()
    ssh = tmp_path / "bin/ssh"
    ssh.write_text(ssh.read_text().replace("while", f"cp {tmp_path}/later.json {site.desk.path}/hosts.json; while"))
    assert where(site) == "second"


def test_borrowed_workstation_is_used_only_in_its_window_and_freed_by_its_deadline(site, monkeypatch):
    def lent(*weekly):
        return replace(
            member("desk"), lending=Lending(timezone="UTC", weekly=weekly, close_ahead_s=0, release_delay_s=0)
        )

    site.publish(lent())
    with pytest.raises(NoHostError, match="it is its owner's now"):
        where(site)
    site.publish(lent(Window(0, WEEK_MINUTES)))
    monkeypatch.setattr("clues_engine.sharing.session.window_at", lambda *_: None)
    done = site.network.run(["sleep", "600"], stdin=None)
    assert done.returncode < 0 and "its owner's again" in done.note


def test_big_site_is_searched_and_later_runs_draw_on_the_matrix(site, fake_ssh, tmp_path):
    site.publish(*(far(f"n{number:03}", cluster=f"c{number // 10}") for number in range(200)), search_time_s=60)
    (tmp_path / "bin/ssh").write_text(
        (tmp_path / "bin/ssh").read_text().replace("silent*)", "n0[1-9]?|n1??) exit 255 ;; silent*)")
    )
    found = site.network.discover(hosts="c0 c1", strategy="sequential", time_s=60)
    assert (len(found.probed), sorted(found.idle), found.published) == (20, [f"n00{n}" for n in range(10)], True)
    fake_ssh.unlink()
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("XDG_CACHE_HOME", str(tmp_path / "someone else"))
        assert where(site) in found.idle
    assert len(fake_ssh.read_text().splitlines()) == 1


def test_host_file_is_read_as_windows_writes_it_and_a_missing_one_is_named(site):
    (site.folder / "hosts").write_text("# the second\r\nb\r\n", encoding="utf-16")
    assert b"running on b" in site.clues("run", "-v", "-f", "hosts", "true").stderr
    missing = site.clues("run", "-f", "gone", "true")
    assert missing.returncode == 2 and b"cannot read gone" in missing.stderr


def test_command_that_no_host_will_take_falls_back_to_this_one(site):
    assert site.clues("run", "-l", "-R", "ncpus>64", "sh", "-c", "exit 7").returncode == 7
    assert site.clues("run", "-l", "-R", "ncpus>64", "./gone").returncode == 127
