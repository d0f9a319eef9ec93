"""Real GNU make, on hosts that are all this machine."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from clues_engine.sharing import InputError, NoHostError
from clues_engine.sharing.making.arguments import runs_no_recipes
from clues_engine.sharing.making.wrapper import HERE, Line, cost_of
from tests.integration.sharing.local import member
from tests.support import eventually, is_alive, need_programs, slow


@pytest.fixture(autouse=True)
def outside_any_make(monkeypatch):
    need_programs("make")
    for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(name, raising=False)


def write(folder, text, name="Makefile"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)


def placed(done):
    """The target and the host of each line that went to one."""
    lines = (line.removeprefix("clues: ").partition(": running on ") for line in done.stderr.decode().splitlines())
    return [(target, host) for target, found, host in lines if found]


def test_makefiles_own_shell_and_flags_hold_and_the_recipe_sees_nothing_of_ours(site):
    write(
        site.folder / "my dir",
        "SHELL := bash\n.SHELLFLAGS := -eu -o pipefail -c\nexport\nEARLY := $(shell echo $$0)\n"
        "all:\n\t@echo $(EARLY) $(MAKEFILE_LIST) $(SHELL)\n\t@env >seen; false | cat; echo not reached\n",
    )
    done = site.clues("make", "-sCmy dir", "-j2", "--verbose")
    assert (done.returncode, done.stdout, len(placed(done))) == (2, b"bash Makefile bash\n", 1)
    seen = (site.folder / "my dir/seen").read_text()
    assert not [sign for sign in ("CLUES_MAKE", "hook.mk", "jobserver", "clues.wrap", "/as/") if sign in seen]


def test_oneshell_recipe_is_one_script_though_the_makefile_sets_gpath(site):
    write(site.folder, "GPATH = x\n.ONESHELL:\nall:\n\t@word=$$(echo kept)\n\t@echo $$word\n")
    done = site.clues("make", "--verbose")
    assert (done.stdout, len(placed(done))) == (b"kept\n", 1)


def test_sub_make_runs_here_with_the_jobserver_and_a_recipe_keeps_to_one_host(site):
    write(site.folder, "all:\n\t@mkdir -p sub\n\t@$(MAKE) -s -C sub\n")
    write(site.folder / "sub", "x:\n\tcat >x.tmp\n\techo $(filter --jobserver%,$(MAKEFLAGS))\n\tmv x.tmp x\n")
    done = site.clues("make", "-j", "2", "--verbose", "--lag=0", input=b"not for recipes")
    first, second = placed(done)
    assert first == second and first[0] == "x" and done.stdout.startswith(b"--jobserver")
    assert (site.folder / "sub/x").read_text() == ""


def test_interrupt_leaves_no_process_no_half_made_target_and_no_folder(site):
    write(site.folder, "out:\n\t@echo half >out; echo $$$$ $(subst /,:,$(MAKEFILES)); exec sleep 600\n")
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with site.start("make", **options) as make:
        pid, hook = make.stdout.readline().decode().replace(":", "/").split()
        assert Path(hook).exists()
        os.killpg(make.pid, signal.SIGINT)
        assert make.wait(30) == -signal.SIGINT
    assert not is_alive(pid) and not (site.folder / "out").exists() and not site.claims()
    eventually(lambda: not Path(hook).parent.exists())


def test_build_that_no_host_qualifies_for_runs_nothing(site):
    write(site.folder, "all:\n\ttouch ran\n")
    with pytest.raises(NoHostError, match="mem<0 rules out 2"):
        site.network.make([], "mem<0", cwd=site.folder)
    with pytest.raises(InputError, match="lag cannot be"):
        site.network.make(lag_s=-1)
    assert site.network.make(["-n"], "mem<0", cwd=site.folder) == 0
    assert not (site.folder / "ran").exists()


def test_build_of_cheap_lines_wakes_no_host(site):
    site.tell(a=("asleep", "idle"), b=("asleep", "idle"))
    write(site.folder, "all:\n\ttouch ran\n\texit 3\n")
    assert site.network.make(["-s"], cwd=site.folder, timeout_s=1) == 2
    assert (site.folder / "ran").exists() and not site.notes


@pytest.fixture
def line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hosts").mkdir()
    (tmp_path / "lag").write_text("500")

    def build(target="t", needs="", text="cc"):
        variables = {"CLUES_MAKE_TARGET": target, "CLUES_MAKE_NEEDS": needs, "CLUES_MAKE_PROGRAM": "remake"}
        return Line(str(tmp_path), ["sh", "-c", text], variables)

    return build


@pytest.mark.parametrize(
    ("needs", "host", "waits"),
    [
        ("x.o sub/../y.o", "b", True),
        ("x.o y.o", HERE, True),
        ("x.o y.o", "a", False),
        ("x.o", "b", False),
        ("x.o two words.o", "b", True),
        ("*", "b", True),
    ],
)
def test_line_waits_only_for_a_prerequisite_just_made_on_another_host(line, needs, host, waits):
    for target in ("y.o", "two words.o"):
        line(target).record("a")
    assert (line("app", needs).lag_s(host) > 0) == waits


def test_lines_that_call_make_are_told_from_those_that_do_not(line):
    texts = ["cd x && make", "/usr/bin/gmake -C x", "(remake all)", "cmake --build .", "cc -c make.c", "makeinfo x"]
    assert [line(text=text).calls_make() for text in texts] == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("echo 'a; cc > b' >&2", "nothing"),
        ("mkdir -p .", "nothing"),
        ("rm -f no-such-file", "nothing"),
        ('/usr/bin/cmake -E cmake_echo_color --green "Building (C)"', "nothing"),
        ("echo a >b", "little"),
        ("cd x && rm -f *.o", "little"),
        ("echo CC; cc -c x.c", "work"),
        ("echo a\ncc", "work"),
        ('echo "$(cc)"', "work"),
        ("echo `cc`", "work"),
        ("echo a | cc -", "work"),
    ],
)
def test_only_lines_of_cheap_commands_stay_here(text, cost):
    assert cost_of(text) == cost


def test_dry_run_is_told_from_a_value_with_the_same_letters():
    lines = (["-kn"], ["--version"], ["-Cnew"], ["-f", "-n"], ["--no-print-directory"], ["--", "-n"])
    assert [runs_no_recipes(each) for each in lines] == [True, True, False, False, False, False]


@slow
def test_recipes_share_one_licence_and_go_on_after_a_failure_with_k(site):
    site.publish(member("a"), member("b"), licences=(("cad", 1),))
    write(site.folder, "all: 1 2 3 4\n1 2 3 4:\n\t@echo + >>log; sleep 0.3; echo - >>log; [ $@ != 1 ]\n")
    assert site.clues("make", "-kj4", "-R", "rusage[cad=1]").returncode == 2
    assert (site.folder / "log").read_text().split() == ["+", "-"] * 4


@slow
def test_jobs_bound_the_recipes_of_all_sub_makes(site):
    write(
        site.folder,
        "all: a b\na b:\n\t$(MAKE) $@1 $@2 $@3\na1 a2 a3 b1 b2 b3:\n\techo + >>log; sleep 1; echo - >>log\n",
    )
    assert site.clues("make", "-j3").returncode == 0
    signs = (site.folder / "log").read_text().split()
    assert len(signs) == 12 and 1 < max(signs[:n].count("+") - signs[:n].count("-") for n in range(12)) <= 3


@slow
def test_recipe_whose_host_is_lost_fails_and_is_not_run_again(site):
    write(site.folder, "all:\n\t@echo once >>ran; kill -9 $$PPID; sleep 5\n")
    done = site.clues("make")
    assert done.returncode == 2 and b"was lost" in done.stderr
    assert (site.folder / "ran").read_text() == "once\n"


@slow
def test_site_from_an_inventory_is_found_by_recipes_in_another_directory(site, monkeypatch):
    monkeypatch.delenv("CLUES_PUBLIC_DIR")
    write(site.folder, "[clues_nodes]\nsolo ansible_connection=local clues_power=none clues_lrms=none\n", "hosts.ini")
    write(site.folder / "sub", "all:\n\t@uname\n")
    done = site.clues("make", "-i", "hosts.ini", "-C", "sub", "--verbose")
    assert placed(done) == [("all", "solo")], done.stderr


@slow
@pytest.mark.parametrize(
    ("programs", "files", "setup"),
    [
        (["cmake"], {"CMakeLists.txt": "project(p C)\nadd_library(l l.c)\nadd_executable(p p.c)\nlink_libraries(l)\n"
                     "target_link_libraries(p l)\n"}, "cmake ."),
        (["automake", "autoreconf"],
         {"configure.ac": "AC_INIT([p],[1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CONFIG_HEADERS([c.h])\n"
          "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n", "Makefile.am": "bin_PROGRAMS = p\np_SOURCES = p.c l.c\n"},
         "autoreconf -i && ./configure && touch Makefile.am"),
    ],
    ids=["cmake", "automake"],
)  # fmt: skip
def test_generated_makefiles_build(site, programs, files, setup):
    need_programs("gcc")
    if not all(map(shutil.which, programs)):
        pytest.skip(f"needs {programs[0]}, which `make test` does not install")
    folder, sources = site.folder / "p", {"l.c": "int f() { return 7; }", "p.c": "int f(); int main() { return f(); }"}
    for name, text in (files | sources).items():
        write(folder, text, name)
    subprocess.run(setup, shell=True, cwd=folder, check=True, capture_output=True)
    done = site.clues("make", "-j3", "--verbose", cwd=folder)
    assert done.returncode == 0 and len(placed(done)) >= 3, done.stderr
    assert subprocess.run([folder / "p"]).returncode == 7
    assert "/as/" not in (folder / "Makefile").read_text()
