"""The product, installed outside the checkout.

By default the wheel borrows this environment's libraries. CLUES_FRESH_INSTALL=1 lets pip fetch them, and also installs
the last commit from a git URL.
"""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.integration.modules.ipmi_sim import PASSWORD, USERNAME, simulated_bmcs
from tests.integration.test_slurm_commands import StandIn
from tests.support import need_programs, slow
from tests.unit.slurm.samples import node

CHECKOUT = Path(__file__).resolve().parents[2]
FRESH = bool(os.environ.get("CLUES_FRESH_INSTALL"))


def run(*argv, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"XDG_STATE_HOME": str(folder), "XDG_CACHE_HOME": str(folder), "ANSIBLE_HOME": str(folder)}
    finished = subprocess.run(
        argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def install(origin, folder):
    run(sys.executable, "-m", "venv", *([] if FRESH else ["--without-pip"]), "venv", folder=folder)
    python = folder / "venv" / "bin" / "python"
    if origin == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", folder=CHECKOUT)
    package = next(folder.glob("*.whl")) if origin == "wheel" else f"git+{CHECKOUT.as_uri()}"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        *([] if FRESH else ["--no-deps"]),
        package,
        folder=folder,
    )
    if not FRESH:
        next(folder.glob("venv/lib/*/site-packages")).joinpath("libraries.pth").write_text(
            sysconfig.get_path("purelib")
        )
    assert str(folder) in run(python, "-c", "import clues_engine; print(clues_engine.__file__)", folder=folder)
    return python


ORIGINS = ["wheel", "git"] if FRESH else ["wheel"]


@slow
@pytest.mark.parametrize("origin", ORIGINS)
def test_demo_runs_outside_the_checkout(tmp_path, origin):
    python = install(origin, tmp_path)
    day = json.loads(run(python.with_name("clues"), "demo", "--json", folder=tmp_path))
    assert day["jobs_finished"] == day["jobs"] > 0
    assert day["sleeps"] > day["wakes"] > 0 and 0 < day["saved_kwh"] < day["always_on_kwh"]


@pytest.mark.parametrize("origin", ORIGINS)
def test_playbook_runs_outside_the_checkout(tmp_path, origin):
    python = install(origin, tmp_path)
    need_programs("ipmi_sim")
    asleep = node("n1", state="DOWN+DRAIN+NOT_RESPONDING", free="\n   Reason=clues: asleep [root@2020-01-01T00:00:00]")
    StandIn(tmp_path).says(nodes=asleep + node("n2"))
    with simulated_bmcs(tmp_path, 1) as (bmc,):
        settings = f"clues_bmc_address={bmc.address} clues_bmc_username={USERNAME} clues_bmc_password={PASSWORD}"
        (tmp_path / "hosts").write_text(
            f"[clues_nodes]\nn1 clues_power=ipmi clues_spare_nodes=1 clues_slurm_bin_dir={tmp_path} {settings}\n"
        )
        playbook = [python.with_name("ansible-playbook")] if FRESH else [python, "-m", "ansible.cli.playbook"]
        assert "woke n1" in run(*playbook, "-i", "hosts", "clues.energy.reconcile", folder=tmp_path)
        assert bmc.powered
