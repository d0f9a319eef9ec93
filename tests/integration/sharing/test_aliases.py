import shlex
import subprocess
import sys

import pytest

from clues_engine.cli import main
from clues_engine.sharing import InputError
from clues_engine.sharing.lsf_flags import NAMES, translated


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("lsload -I r1m -n 2", "load -I r1m -n 2"),
        ("lsrun -vS -R 'swp>1' ls -l", "run -v -P -R 'swp>1' -- ls -l"),
        ("lsgrun -p -m 'a b' ls -n", "run -p -m 'a b' --each -- ls -n"),
        ("lsgrun -f list -n2 ls", "run -f list -n 2 -- ls"),
        ("lsmake -j 4 -R mem -i -f -mine all", "make -R mem -- -j4 -i -f -mine all"),
        ("lsmake -m 'a 3 b' -c2 -a 5 -E -V", "make -m 'a b' -a 5 --verbose -- -j8"),
        ("lstcsh -L -fc 'cc @a'", "shell --norc -c 'cc @a'"),
    ],
)
def test_lsfs_flags_become_ours(theirs, ours):
    name, *words = shlex.split(theirs)
    assert translated(name, words) == shlex.split(ours)


@pytest.mark.parametrize(
    ("theirs", "why"),
    [("lsgrun ls", "name the hosts"), ("lsrun -i x", "-i not"), ("lsmake -x 2", "twice"), ("lstcsh a.csh", "is bash")],
)
def test_flag_that_we_cannot_honour_is_refused(theirs, why):
    name, *words = theirs.split()
    with pytest.raises(InputError, match=why):
        translated(name, words)


@pytest.mark.parametrize("name", NAMES)
def test_each_alias_has_help_under_its_own_name(name, capsys):
    assert main(["as-lsf", name, "--", "-h"]) == 0
    assert capsys.readouterr().out.startswith(f"Usage: {name} ")


def test_alias_runs_on_the_site_that_was_built_in(site, monkeypatch):
    monkeypatch.delenv("CLUES_PUBLIC_DIR")
    monkeypatch.chdir(site.folder)
    for _ in range(2):
        assert main(["aliases", "my bin", "--public-dir", "public"]) == 0
    argv = [site.folder / "my bin/lsgrun", "-m", "a b", "sh", "-c", "echo $0; exit 3", "--"]
    done = subprocess.run(argv, cwd="/", capture_output=True)
    assert (done.returncode, done.stdout) == (3, b"--\n--\n")


def test_alias_works_from_a_python_with_a_space_in_its_path(site, monkeypatch):
    (python := site.folder / "my python").write_text('#!/bin/sh\nprintf "%s," "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    main(["aliases", str(site.folder)])
    assert subprocess.check_output([site.folder / "lsrun", "a b"]).endswith(b"clues_engine,as-lsf,lsrun,--,a b,")


def test_files_of_others_are_neither_replaced_nor_removed(tmp_path, capsys):
    assert main(["aliases", str(tmp_path)]) == 0
    assert {each.name for each in tmp_path.iterdir()} == set(NAMES)
    (tmp_path / "lsrun").write_bytes(b"\x7fELF")
    (tmp_path / "lsload").unlink()
    (tmp_path / "lsload").symlink_to("unmounted")
    assert main(["aliases", str(tmp_path)]) == 2
    assert "holds lsload, lsrun, which CLUES did not make" in capsys.readouterr().err
    assert main(["aliases", str(tmp_path), "--remove"]) == 0
    assert {each.name for each in tmp_path.iterdir()} == {"lsload", "lsrun"}
    assert (tmp_path / "lsrun").read_bytes() == b"\x7fELF"
