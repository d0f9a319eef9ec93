"""A controller on the lab's head whose passes meet a fault at a chosen step.

Each line of input lists the faults that lie in wait for one pass, and is answered with what happened. A pass is a
forked process with the real store, Slurm connector and IPMI module. Only Ansible is left out, to save its start-up.
"""

import io
import json
import os
import signal
import sqlite3
import subprocess
import sys
import traceback
from contextlib import redirect_stdout, suppress
from pathlib import Path

import alembic.command  # noqa: F401  (once, not in each pass that finds no store)
import yaml
from ansible.module_utils.testing import patch_module_args
from ansible_collections.clues.energy.plugins.modules import ipmi_power
from ansible_collections.clues.energy.plugins.plugin_utils.calls import Calls

from clues_engine.control.passes import run_pass
from clues_engine.control.steps import Steps
from clues_engine.lrms.slurm.live import Slurm
from clues_engine.model.errors import CluesError
from clues_engine.model.plan import Orders
from clues_engine.site import cache
from clues_engine.site.source import Source
from clues_engine.store import sqlite
from clues_engine.store.store import Store

# In order. Those with a verb are calls to a BMC or to Slurm; the others write that event to the store.
SLEEP = ("read the BMC", "close", "drain it", "stop", "switch it off", "power_off", "stopped")
WAKE = ("wake", "switch it on", "power_on", "came_up", "open", "resume it", "opened")
STORE_FAULTS = ("store deleted", "store locked", "store read-only", "disk full")
FAULTS = ("kill before", "kill after", "second controller", "second controller, store deleted", *STORE_FAULTS)
_BMC_STEPS = {"query": "read the BMC", "off": "switch it off", "on": "switch it on"}


def execute(_, arguments):
    with patch_module_args(arguments), redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
        ipmi_power.main()
    return json.loads(output.getvalue())


class Controller:
    def __init__(self, inventory):
        self.site = cache.load(Source(inventories=(inventory,))).site
        group = yaml.safe_load(Path(inventory).read_text())["clues_nodes"]
        self.hostvars = {name: group["vars"] | own for name, own in group["hosts"].items()}
        self.store = Path(self.site.settings.state_url.removeprefix("sqlite:///"))
        self.waiting, self.report, self.kept = [], None, []
        sqlite.LOCK_WAIT_S = 0.2
        Store.save = self.stepping(Store.save, lambda _, token, records, entries=(): {each.event for each in entries})
        Slurm.close = self.stepping(Slurm.close, lambda *_: {"drain it"})
        Slurm.open = self.stepping(Slurm.open, lambda *_: {"resume it"})
        Calls.switch = self.stepping(Calls.switch, lambda _, hosts, command: {_BMC_STEPS.get(command)})

    def stepping(self, method, steps_of):
        def call(*args, **options):
            steps = steps_of(*args)
            fault, step = next((each for each in self.waiting if each[1] in steps), (None, None))
            if fault:
                self.waiting = []
                self.tell(fault=[fault, step])
                self.strike(fault)
            result = method(*args, **options)
            if fault == "kill after":
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call

    def strike(self, fault):
        if fault == "kill before":
            os.kill(os.getpid(), signal.SIGKILL)
        if "store deleted" in fault:
            self.store.unlink()
        if "second controller" in fault:
            self.tell(second=[self.one_pass([]) for _ in range(2)])
        elif fault == "store locked":
            self.kept.append(sqlite3.connect(self.store, isolation_level=None))
            self.kept[-1].execute("BEGIN EXCLUSIVE")
        elif fault == "store read-only":
            subprocess.run(["mount", "-o", "remount,ro", self.store.parent], check=True)
        elif fault == "disk full":
            with suppress(OSError), self.store.with_name("ballast").open("wb", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(4096))

    def mend(self):
        if not os.access(self.store.parent, os.W_OK):
            subprocess.run(["mount", "-o", "remount,rw", self.store.parent], check=True)
        self.store.with_name("ballast").unlink(missing_ok=True)

    def tell(self, **news):
        os.write(self.report, json.dumps(news).encode() + b"\n")

    def act(self, work):
        Steps(work).on_controller(Calls(work, self.hostvars, execute).switch)

    def one_pass(self, faults):
        reading, writing = os.pipe()
        if not (pid := os.fork()):
            self.waiting, self.report = faults, writing
            try:
                self.tell(errors=run_pass(self.site, Orders(), self.act).result.errors)
            except CluesError as error:
                self.tell(errors=[str(error)])
            except BaseException:  # noqa: BLE001
                self.tell(crash=traceback.format_exc())
            os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as lines:
            news = {key: value for line in lines for key, value in json.loads(line).items()}
        return news | {"status": os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])}


def main(inventory):
    controller = Controller(inventory)
    for line in sys.stdin:
        news = controller.one_pass(json.loads(line))
        if news.get("fault", [None])[0] in ("store read-only", "disk full"):
            news["while_broken"] = controller.one_pass([])
        controller.mend()
        print(json.dumps(news), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
