"""`clues graph`, on hosts that are all this machine."""

import json
import signal
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from clues_engine.cli import main
from clues_engine.model.sharing import Aim, Reading, Standing
from clues_engine.sharing.graphs import strays
from clues_engine.sharing.matrix import Matrix
from tests.integration.sharing.local import member
from tests.support import eventually, is_alive, outside_data, stretched

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
UNTIL_GO = "echo $$ >pid; until [ -e go ]; do sleep 0.05; done; echo b >>ran"


@pytest.fixture
def graph(site, monkeypatch, capsys):
    """Writes tasks to a file, and runs a command on that."""
    monkeypatch.chdir(site.folder)
    monkeypatch.setattr(strays, "_ENDING_S", 0.2)

    def command(verb, tasks, *options):
        write(tasks)
        quick = ("--algorithm", "heft") if verb == "run" else ()
        status = main(["graph", verb, "g.yml", "--json", *quick, *map(str, options)])
        out, err = capsys.readouterr()
        return status, {each["id"]: each for each in json.loads(out or '{"tasks": []}')["tasks"]}, err

    return command


def write(tasks):
    Path("g.yml").write_text(json.dumps({"tasks": tasks}))


def step(name, *needs, command=None, **more):
    return {"id": name, "needs": needs, "time": 1, "command": command or f"echo {name} >>ran", **more}


def ran():
    return "".join(Path("ran").read_text().split())


@pytest.mark.parametrize(("algorithm", "makespan"), [("heft", 80), ("cpop", 86), ("array", 73)])
def test_topcuoglus_example_has_the_known_makespans(site, capsys, algorithm, makespan):
    files = [f"{EXAMPLES}/topcuoglu.yml", "-i", f"{EXAMPLES}/topcuoglu-hosts.yml"]
    assert main(["graph", "plan", *files, "--algorithm", algorithm]) == 0
    assert f"Makespan: {makespan} s on 3 hosts" in (out := capsys.readouterr().out) and "p3 |" in out


def test_real_workflows_are_planned_as_one_queue(site, capsys):
    files = sorted(outside_data("workflows").glob("*.json"))
    assert main(["graph", "plan", *map(str, files), "--json", "--effort", "0.05"]) == 0
    counts = [len(json.loads(each.read_text())["workflow"]["execution"]["tasks"]) for each in files]
    plan = json.loads(capsys.readouterr().out)
    assert ([each["tasks"] for each in plan["graphs"]], len(plan["tasks"])) == (counts, sum(counts))


@pytest.mark.parametrize(
    ("asks", "message"),
    [
        ({"cpus": 65}, "'x' fits nowhere: it needs 65 CPUs, and no host has more than 64"),
        ({"requirement": "hname==c"}, "'x' fits nowhere: none of the 2 hosts will do: hname==c rules out 2"),
        ({"times": {"aa": 1}}, "a time for aa, no host or cluster; did you mean a?"),
    ],
)
def test_task_that_fits_nowhere_is_refused(graph, asks, message):
    status, _, err = graph("plan", [step("x", **asks)])
    assert status == 2 and message in err


def test_missed_deadline_fails_and_names_stay_text_in_the_chart(graph):
    status, tasks, err = graph("plan", [step("<a&\x1b>", time=9)], "--deadline", 8, "--svg", "g.svg", "--effort", 0)
    assert (status, len(tasks)) == (1, 1) and "takes 9 s" in err
    assert "<a&?>: 0 to 9 s" in ElementTree.parse("g.svg").getroot().itertext()


def test_plan_can_keep_to_the_hosts_that_discovery_found_idle(site, graph):
    assert "run `clues discover`" in graph("plan", [step("x")], "--discovered")[2]
    matrix = Matrix(site.folder, site.desk.path)
    for host, queue in zip(site.directory.members, (64, 62), strict=True):
        matrix.put(host, Reading(at=time.time(), values={"r15s": queue}))
    matrix.publish()
    _, tasks, _ = graph("plan", list(map(step, "xyz")), "--discovered", "--effort", 0)
    assert sorted((each["host"], each["start_s"]) for each in tasks.values()) == [("b", 0), ("b", 0), ("b", 1)]


def test_failed_task_is_retried_elsewhere_and_then_only_its_descendants_are_left_out(graph):
    words = ["", "a b", "$HOME `id`", "it's\n", "{{ x }}"]
    tasks = [
        step("../x %j", command=["printf", "%s|", *words]),
        step("bad", command="test -e mended && echo m >>ran"),
        step("c", "bad"),
        step("d", "../x %j"),
    ]
    status, told, _ = graph("run", tasks, "--retries", 1)
    assert (status, [each["state"] for each in told.values()]) == (1, ["done", "failed", "skipped", "done"])
    assert Path(told["../x %j"]["log"]).read_text().endswith("\n" + "|".join(words) + "|")
    assert sorted(line[-1] for line in Path(told["bad"]["log"]).read_text().splitlines()) == ["a", "b"]
    Path("mended").touch()
    assert (graph("run", tasks)[0], ran()) == (0, "dmc")


def test_changed_command_is_run_again_with_its_descendants_and_restart_runs_all(graph):
    graph("run", [step("a"), step("b", "a"), step("c", "b")])
    with Path("g.yml.run/journal").open("a") as journal:
        journal.write('{"task": "cut sh')
    graph("run", [step("a"), step("b", "a", command="echo B >>ran"), step("c", "b")])
    graph("run", [step("a")], "--restart")
    assert ran() == "abcBca"


@pytest.mark.parametrize(("journal", "message"), [('{"format":2}\n', "newer release"), ('{"format":1}\n?\n', "line 2")])
def test_journal_that_cannot_be_used_is_refused_untouched(graph, journal, message):
    Path("g.yml.run").mkdir()
    Path("g.yml.run/journal").write_text(journal)
    assert message in graph("run", [step("a")])[2]
    assert Path("g.yml.run/journal").read_text() == journal and not Path("ran").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_run_that_is_ended_leaves_nothing_running_and_continues_where_it_was(site, graph, number):
    # To exit with 0 when told to end is not to finish.
    write(tasks := [step("a"), step("b", "a", command=f"trap 'exit 0' TERM; {UNTIL_GO}"), step("c", "b")])
    with site.start("graph", "run", "g.yml", "--algorithm", "heft") as first:
        pid = eventually(lambda: Path("pid").exists() and Path("pid").read_text())
        assert "being run already" in graph("run", tasks)[2]
        first.send_signal(number)
        assert first.wait(30) == (130 if number == signal.SIGINT else -number)
    assert eventually(lambda: not is_alive(pid), 0 if number == signal.SIGINT else 30)
    Path("go").touch()
    assert (graph("run", tasks)[0], ran()) == (0, "abc")


def test_task_whose_host_is_lost_waits_until_its_command_must_be_dead(site, graph):
    site.publish(member("a"), member("b"), silence_timeout_s=stretched(1))
    # The first time, it kills the program that tends it, and lives a little longer.
    stray = "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 1; echo 1 >>ran"
    command = f"if mkdir once; then {stray}; else echo 2 >>ran; fi"
    status, told, err = graph("run", [step("x", command=command), step("y", "x")])
    assert (status, ran(), told["y"]["host"]) == (0, "12y", "b") and "was lost" in err


def test_task_that_no_host_takes_fails_after_the_timeout(site, graph):
    site.tell(b=(Standing.CLOSED, "it is out of service"))
    status, told, _ = graph("run", [step("x", requirement="hname==b"), step("y")], "--timeout", 0.3)
    assert (status, ran()) == (1, "y") and "out of service" in told["x"]["why"]


def test_host_is_asked_to_wake_shortly_before_it_is_due(site, graph):
    site.publish(member("a"), *(replace(member(name), may_sleep=True) for name in "bc"))
    site.tell(**dict.fromkeys("bc", (Standing.ASLEEP, "it is asleep")))
    asked = []

    def controller():
        try:
            asked.extend(eventually(lambda: [e.claim.hosts for e in site.claims() if e.claim.aim is Aim.WAKE]))
        finally:
            site.tell()
            Path("go").touch()

    threading.Thread(target=controller).start()
    first = step("x", command=UNTIL_GO, requirement="hname==a")
    later = [step("y", "x", requirement="hname==b", time="1h"), step("z", "y", requirement="hname==c")]
    assert (graph("run", [first, *later])[0], asked, site.claims()) == (0, [("b",)], [])
