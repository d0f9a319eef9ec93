"""The inventory and vault options, ansible.cfg and the environment, each through a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

VAULT_PASSWORD = "open sesame"
HOSTS = "[clues_nodes]\nn1\n"

# The real command line, with one more command that needs no scheduler.
CLUES = """
import sys, msgspec
from clues_engine.cli import clues, main, options
from clues_engine.site import cache

@clues.command()
@options.source
def show(source):
    print(msgspec.json.encode(cache.load(source)).decode())

sys.exit(main())
"""


def encrypt(text):
    return VaultLib().encrypt(text, VaultSecret(VAULT_PASSWORD.encode())).decode()


def inline(name, text):
    return f"{name}: !vault |\n" + "".join(f"  {line}\n" for line in encrypt(text).splitlines())


def write(name, text, mode=0o644):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    Path(name).chmod(mode)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("site/hosts", HOSTS)
    write("password", VAULT_PASSWORD + "\r\n")
    write("password.sh", f"#!/bin/sh\necho {VAULT_PASSWORD}", 0o755)


def run(arguments, typed="", **environment):
    """As under cron: no terminal, HOME, PATH or locale."""
    own = {name: str(Path(name).absolute()) for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME", "ANSIBLE_HOME")}
    return subprocess.run(
        [sys.executable, "-c", CLUES, "show", *arguments.split()],
        env=own | environment,
        input=typed,
        text=True,
        capture_output=True,
        start_new_session=True,
    )


def show(arguments, **options):
    done = run(arguments, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def is_dry(loaded):
    return loaded["site"]["hosts"][0].get("dry_run", False)


def refusal(arguments, **options):
    done = run(arguments, **options)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr
    assert "hunter2" not in done.stderr
    return done.stderr


def test_second_load_comes_from_the_cache_until_dry_run_is_switched_on():
    write("site/group_vars/all.yml", "clues_dry_run: no ")
    first = show("-i site/hosts")
    assert show("-i site/hosts") == first
    write("site/group_vars/all.yml", "clues_dry_run: yes")
    assert (is_dry(first), is_dry(show("-i site/hosts"))) == (False, True)


@pytest.mark.parametrize(
    "option",
    [
        "--vault-password-file password",
        "--vault-id site@password.sh",
        "--vault-pass-file /dev/stdin",
        "--ask-vault-pass",
    ],
)
def test_encrypted_file_is_opened_and_no_secret_reaches_the_cache(option):
    write("site/group_vars/all.yml", encrypt("clues_dry_run: true\nclues_bmc_password: hunter2"))
    assert is_dry(show(f"-i site/hosts {option}", typed=VAULT_PASSWORD + "\n"))
    (kept,) = Path("XDG_CACHE_HOME/clues").iterdir()
    assert b"hunter2" not in kept.read_bytes()
    assert VAULT_PASSWORD.encode() not in kept.read_bytes()


def test_inline_secret_needs_no_password_until_its_host_is_acted_on():
    write("site/group_vars/all.yml", inline("clues_bmc_password", "hunter2"))
    assert show("-i site/hosts")


def test_inline_setting_without_the_password_is_refused_with_the_option_to_give():
    write("site/group_vars/all.yml", inline("clues_dry_run", "true"))
    message = refusal("-i site/hosts")
    assert "n1: clues_dry_run" in message
    assert "--vault-password-file" in message


def test_wrong_password_is_refused_and_not_quoted():
    write("site/hosts", encrypt(HOSTS))
    write("wrong", "hunter2")
    assert "give the right --vault-password-file" in refusal("-i site/hosts --vault-password-file wrong")


@pytest.mark.parametrize(
    ("option", "words"),
    [("--vault-id missing", "missing cannot be read"), ("--vault-id site", "Is a directory"), ("-J", "under cron")],
)
def test_password_that_cannot_be_had_is_refused(option, words):
    assert words in refusal(f"-i site/hosts {option}")


def test_ansible_cfg_names_the_inventory_and_the_password_and_its_variables_are_watched():
    write("ansible.cfg", "[defaults]\ninventory = $SITE/hosts\nvault_password_file = password")
    write("trial/hosts", HOSTS)
    write("trial/group_vars/all.yml", inline("clues_dry_run", "true"))
    assert [is_dry(show("", SITE=name)) for name in ("site", "trial")] == [False, True]


def test_environment_names_the_inventory_even_with_a_locale_that_is_not_installed():
    assert show("", ANSIBLE_INVENTORY="site/hosts", LANG="xx_XX.UTF-8")


def test_group_vars_of_the_working_directory_are_ignored_as_they_are_when_acting():
    write("group_vars/all.yml", "clues_dry_run: true")
    assert not is_dry(show("-i site/hosts"))


def test_missing_inventory_is_refused_with_how_to_get_one():
    assert "clues init" in refusal("-i site/hosts.yml")


def test_broken_ansible_cfg_is_refused_by_its_line():
    write("ansible.cfg", "password = hunter2")
    assert "ansible.cfg), line 1" in refusal("-i site/hosts")


def test_home_that_ansible_cannot_write_to_is_refused_with_the_remedy():
    assert "set HOME or ANSIBLE_HOME" in refusal("-i site/hosts", ANSIBLE_HOME=f"{os.devnull}/home")
