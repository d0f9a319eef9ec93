"""What `checkpoint_setup` would write, and a guard whose files are taken away. Nothing is installed."""

import json
import subprocess
import sys
from contextlib import nullcontext

import pytest

from tests.integration.modules.harness import import_plugin

files = import_plugin("module_utils.checkpoint_files")
guard = import_plugin("module_utils.agent.guard")
DEFAULTS = {name: spec.get("default") for name, spec in import_plugin("modules.checkpoint_setup").OPTIONS.items()}


def test_users_get_no_sudo_rule_for_a_python_that_one_of_them_could_replace(tmp_path, monkeypatch):
    tmp_path.chmod(0o777)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python3"))
    monkeypatch.setattr(files, "_validate_rule", lambda: None)
    options = DEFAULTS | {"archive": "AAAA", "key": "k" * 16}
    assert files.wanted_files(options)[files.SUDO_RULE] is None
    with pytest.raises(files.CheckpointError, match="would get root through clues-checkpoint"):
        files.wanted_files(options | {"store": "/srv/images"})


def test_guard_still_finds_slurm_after_the_role_was_removed(tmp_path, monkeypatch):
    def ask_slurm_and_stop(slurm, **_):
        slurm.jobs()
        raise SystemExit

    def run(argv, **_):
        ran.append(argv[0])
        return subprocess.CompletedProcess(argv, 0, b"")

    ran, settings, lent = [], tmp_path / "config.json", guard.Terms("n1", 0, 0, 1, 1, "clues")
    settings.write_text(json.dumps({"slurm_bin_dir": "/opt/slurm/bin"}))
    monkeypatch.setattr(guard.config, "SETTINGS", settings)
    monkeypatch.setattr(guard.terms, "changing", nullcontext)
    monkeypatch.setattr(guard.terms, "read", lambda: lent)
    monkeypatch.setattr(guard, "_wait_for_the_end", lambda _: settings.unlink())
    monkeypatch.setattr(guard, "Handback", ask_slurm_and_stop)
    monkeypatch.setattr(subprocess, "run", run)
    with pytest.raises(SystemExit):
        guard._guard(lent, held=-1)
    assert ran == ["/opt/slurm/bin/squeue"]
