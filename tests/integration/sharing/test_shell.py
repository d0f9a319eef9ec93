"""Real bash, on hosts that are all this machine."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clues_engine.sharing import InputError
from clues_engine.sharing.shell import remote_list
from clues_engine.sharing.shell.marks import moved
from clues_engine.sharing.surroundings import find
from clues_engine.sharing.view import View
from clues_engine.site.source import Source
from tests.integration.sharing.local import member
from tests.support import slow
from tests.terminal import Terminal


@pytest.fixture
def view(site, monkeypatch):
    monkeypatch.setenv("HOME", str(site.folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(site.folder))
    (site.folder / "clues").mkdir()
    site.publish(member("a", cluster="lab"), member("b"), remote_commands=(("cc", "mem>1"), ("ld", "")))
    return View(find(Source(), site.desk.path))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("cc x.c @a", "@a cc x.c"),
        ("cc @lab\ncc @\n", "@lab cc\n@ cc\n"),
        ("cd x && A='b c' cc @local >log 2>&1 &", "cd x && A='b c' @local cc  >log 2>&1 &"),
        ("cc >log @a | wc @b # @a", "@a cc >log  | @b wc  # @a"),
        ("for n in @a; do time -p cc $(a; b) @b; done", "for n in @a; do time -p @b cc $(a; b) ; done"),
        ('echo "it\'s $(echo ")")" @a', '@a echo "it\'s $(echo ")")"'),
        ("cc @/swp>100 && mem>1", "@ -R 'swp>100 && mem>1' cc"),
        ("cat <<'E' @a\nask @b\nE\ncc @b", "@a cat <<'E'\nask @b\nE\n@b cc"),
        ("((n = 1 << 2))\ncc @b", "((n = 1 << 2))\n@b cc"),
    ],
)
def test_trailing_mark_moves_to_the_front_of_its_command(view, typed, meant):
    assert moved(typed, view) == meant


def test_what_only_looks_like_a_mark_is_left_alone(view):
    texts = ["cc @args", "echo '@a'", r"echo \@a", "ssh me@a", "echo @a b", 'echo "x @a', "git show @", "dig x @a"]
    texts += ["curl -d @/tmp/form", "@b echo @a", "cc > @a", "x=(y @a)", "echo 'x\ny @a\n'", "[[ $x == @a ]]"]
    assert [moved(text, view) for text in texts] == texts


def test_any_text_keeps_all_its_signs_but_spaces(view):
    @settings(max_examples=150)
    @given(st.lists(st.sampled_from([*"'\"`\\(){}$<>|&;#=\n x", " @a", " @", "<<", "$("])).map("".join))
    def check(text):
        assert sorted(moved(text, view).replace(" ", "")) == sorted(text.replace(" ", ""))

    check()


def listed(site, view, text):
    (path := site.folder / "list").write_text(text)
    return remote_list.commands(view, path, site.notes.append, must_exist=True)


def test_users_list_adds_to_the_sites_in_our_form_and_in_lsfs(site, view):
    text = "# mine\r\ng++  swp>1 # big\nBegin RemoteTasks\n+ f77/mem>2\n- ld\nEnd RemoteTasks\n"
    text += "Begin LocalTasks\nvi\nEnd LocalTasks\nsort 'mem>3'\ntar\n"
    assert listed(site, view, text) == {"cc": "mem>1", "g++": "swp>1", "f77": "mem>2", "sort": "mem>3", "tar": ""}


@pytest.mark.parametrize(
    ("entry", "why"), [("$(x)", "no command's name"), ("/bin/cc", "no folder"), ("cd", "part of"), ("cc swpp>1", "swp")]
)
def test_bad_entry_is_refused_with_its_line(site, view, entry, why):
    with pytest.raises(InputError, match=f"list, line 2: .*{why}"):
        listed(site, view, f"tar\n{entry}\n")


def test_piped_lines_are_placed_as_listed_or_marked_and_the_sites_text_stays_text(site, view):
    site.publish(member("a"), remote_commands=(("x;touch hit", ""), ("cat", "type!='$(touch hit)'"), ("tr", "mem<0")))
    script = b"mkdir d; cd d; echo 'in d' >f\ncat f | tr a-z A-Z @local\ntr a b\necho $?\nsh -c 'exit 7' @a\n"
    done = site.clues("shell", input=script)
    assert (done.returncode, done.stdout) == (7, b"IN D\n1\n")
    assert b"is left out" in done.stderr and b"mem<0 rules out 1" in done.stderr
    assert not list(site.folder.rglob("hit"))


def test_api_returns_the_status_of_the_text(site, view):
    assert site.network.shell("no-such-command") == 127


@slow
@pytest.mark.parametrize("mode", ["emacs", "vi"])
def test_users_own_rcfile_holds_and_a_placed_job_can_be_stopped_and_interrupted(site, view, mode):
    rcfile = f"set -o {mode}\nPS1='[$?]> '\nalias local=no\ncommand_not_found_handle() {{ echo \"own $1\"; }}\n"
    (site.folder / ".bashrc").write_text(rcfile)
    with Terminal(site.argv("shell"), cwd=site.folder, env=os.environ | {"TERM": "dumb"}) as terminal:
        terminal.type("nothing\r")
        terminal.expect("own nothing")
        terminal.type("cat <<E\rask @a\rE\r")
        terminal.expect("ask @a\r\n[0]> ")
        terminal.type("PROMPT_COMMAND=; false last\recho $?$_ @a\r")
        terminal.expect("1last\r\n[0]> ")
        for mark in ("@a", "@"):
            terminal.type(f"sh -c 'echo be$0; exec sleep 600' gun {mark}\r")
            terminal.expect("begun")
            assert site.claims()
            terminal.wait_until_raw()
            terminal.type("\x1a")
            terminal.expect("Stopped")
            terminal.expect("]> ")
            terminal.type("fg\r")
            terminal.expect("600")
            terminal.wait_until_raw()
            terminal.type("\x03")
            terminal.expect("[130]> ")
        terminal.type("exit 5\r")
        assert terminal.process.wait(30) == 5
