"""The module, and the prolog and epilog, on a sysfs tree made here."""

import json
from pathlib import Path

import pytest

from tests.integration.modules.harness import import_plugin, run_module, run_task
from tests.support import slow
from tests.sysfs import limits, make_cpus

cpufreq, prolog = import_plugin("module_utils.cpufreq"), import_plugin("module_utils.frequency_prolog")
NOTE = "clues:mhz=1600/2000,1500/2300:minutes=92"


def options(folder):
    return {"sysfs_root": str(folder), "state_dir": str(folder / "state")}


def test_module_caps_and_restores_the_sites_own_limits_and_check_mode_only_tells(tmp_path):
    make_cpus(tmp_path, least=1900, most=2200)

    def run(check=False, **args):
        result = run_module("cpu_frequency", options(tmp_path) | args, check=check)
        return result["changed"], *limits(tmp_path, "min"), *limits(tmp_path)

    assert run(mhz=1500, check=True) == (True, 1900, 2200)
    assert run(mhz=1500) == (True, 1500, 1500)
    assert run(mhz=1500) == (False, 1500, 1500)
    assert run(mhz=1900) == (True, 1900, 1900)
    assert run(state="restored") == (True, 1900, 2200)


@slow
def test_module_runs_in_a_playbook(tmp_path):
    make_cpus(tmp_path)
    result, _ = run_task(tmp_path, f"clues.energy.cpu_frequency: {json.dumps(options(tmp_path) | {'mhz': 1900})}")
    assert (result["changed"], result["mhz"], limits(tmp_path)) == (True, 1900, {1900})


def test_node_with_no_cpufreq_says_so_and_does_not_fail(tmp_path):
    result = run_module("cpu_frequency", options(tmp_path) | {"mhz": 1500})
    assert (result.get("failed"), result["cpufreq"], result["msg"]) == (None, False, cpufreq.NO_CPUFREQ)


@pytest.mark.parametrize(("table", "mhz", "has"), [((2300, 1500), 1700, "2300, 1500"), ((), 1200, "1500 to 2300")])
def test_frequency_that_the_node_lacks_is_refused_with_those_it_has(tmp_path, table, mhz, has):
    with pytest.raises(cpufreq.FrequencyError, match=f"no frequency of {mhz} MHz; it has {has}$"):
        cpufreq.Cpus(*options(make_cpus(tmp_path, table)).values()).changes(mhz)


def test_cpu_that_refuses_leaves_all_at_full_speed(tmp_path, monkeypatch):
    cpus, write = cpufreq.Cpus(*options(make_cpus(tmp_path)).values()), Path.write_text

    def refusing(path, text):
        if path.match("policy1/scaling_max_freq") and text.startswith("1500"):
            raise OSError("Invalid argument")
        write(path, text)

    monkeypatch.setattr(Path, "write_text", refusing)
    with cpus.locked(), pytest.raises(cpufreq.FrequencyError, match="cannot set 1500 MHz"):
        cpus.cap(1500)
    assert limits(tmp_path) == {2300}


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Runs the script as slurmd would, and returns what it logged."""
    make_cpus(tmp_path)
    settings, logged = tmp_path / "settings.json", []
    settings.write_text(json.dumps(options(tmp_path) | {"frequencies": [2300, 1500], "slurm_bin_dir": str(tmp_path)}))
    monkeypatch.setattr(prolog.syslog, "syslog", logged.append)

    def run(context="prolog", note=NOTE, limit="1:32:00", jobs="7", cpus=4, status=0):
        scripts = {
            "squeue": f"case $* in *nodelist*) echo {jobs};; *) echo '7|{limit}|{note}|';; esac; exit {status}",
            "scontrol": f"echo NodeName=n1 CPUAlloc={cpus} CPUEfctv=4 CPUTot=6",
        }
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        given = {"SLURM_SCRIPT_CONTEXT": f"{context}_slurmd", "SLURM_JOB_ID": "7", "SLURMD_NODENAME": "n1"}
        for name, value in (given | {"SLURM_JOB_COMMENT": NOTE}).items():
            monkeypatch.setenv(name, value)
        logged.clear()
        prolog.main(str(settings))
        return "".join(logged)

    return run


def test_prolog_sets_the_frequency_for_this_class_and_the_epilog_restores_it(call, tmp_path):
    assert (call(), limits(tmp_path)) == ("job 7 runs at 1500 MHz", {1500})
    assert (call("epilog"), limits(tmp_path)) == ("", {2300})


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ({"note": "(null)"}, ""),
        ({"note": "clues:mhz=1600/2000:minutes=92"}, ""),
        ({"note": "clues:mhz=1900/2300:minutes=92"}, "not among the frequencies"),
        ({"cpus": 2}, "does not hold this node alone"),
        ({"jobs": "7 8"}, "does not hold this node alone"),
        ({"limit": "1:00:00"}, "time limit of job 7 no longer allows"),
        ({"status": 1}, "no frequency was set"),
    ],
)
def test_after_a_lost_epilog_the_next_job_runs_at_full_speed_unless_all_is_in_order(call, tmp_path, job, said):
    call()
    assert said in call(**job)
    assert limits(tmp_path) == {2300}


def test_damaged_record_restores_the_hardwares_range(call, tmp_path):
    call()
    (tmp_path / "state" / "saved.json").write_text("{")
    call("epilog")
    assert limits(tmp_path) == {2300}


def test_state_folder_that_others_can_write_is_not_used(call, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state").chmod(0o777)
    assert "only this account can write" in call()
    assert limits(tmp_path) == {2300}
