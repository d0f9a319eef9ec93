"""What hooks are given. The product makes each call from telltale values, which name the arguments."""

from itertools import product
from pathlib import Path
from unittest.mock import Mock, patch

import yaml
from ansible.parsing.yaml.loader import AnsibleLoader
from ansible_collections.clues.energy.plugins.plugin_utils import hooks as running
from msgspec.structs import replace

from clues_engine.model.cluster import Condition
from clues_engine.model.hook import Call, Hook
from clues_engine.model.site import SiteSettings
from clues_engine.model.state import Entry, Phase, Record
from clues_engine.model.wish import Need, Wish
from clues_engine.power import hooks
from clues_engine.power.lifecycle import Event
from tests import builders
from tests.public.declared import COLLECTION

_MEANINGS = {"11": "BOOT_FAILURES", "12": "STOP_FAILURES", "13": "CPUS", "14": "MB", "15": "TASKS"}


def _calls():
    host = builders.host("n1", node_name="NODE", hooks=frozenset(Hook))
    record = Record(boot_failures=11, stop_failures=12)
    for hook in (Hook.PRE_POWERON, Hook.PRE_POWEROFF):
        yield from hooks.call(host, hook)
    for hook, ok in product((Hook.POST_POWERON, Hook.POST_POWEROFF), (True, False)):
        yield from hooks.after_switch(host, hook, ok)
    entries = [Entry(at=0, node="n1", event=event, before=phase) for event, phase in product(Event, Phase)]
    states = ({"busy": True}, {"busy": False}, {"responding": False}, {"condition": Condition.UNRECOGNISED})
    for state, was_busy in product(states, (True, False, None)):
        yield from hooks.after_look(
            host, replace(builders.idle("NODE"), **state), Record(was_busy=was_busy), record, entries
        )[0]
    for nodes in (None, 15):
        need = Need(id="ID", seconds=1, cpus=13, memory_mb=14, tasks=15, nodes=nodes, requirement="REQUIREMENT")
        yield from hooks.after_wishes({"n1": host}, [Wish(need=need, user="ann", made_at=0)])


def _surroundings():
    """Of a command, and of a task file."""
    found = []

    def run_program(argv, environment, deadline):
        if argv[0] == "/bin/true":
            found.extend(f"hook-command environment {name}" for name in environment)
        else:
            given = yaml.load(Path(argv[-1].partition("@")[2]).read_text(), AnsibleLoader)["_clues_calls"]["n1"]
            (play,) = yaml.safe_load((COLLECTION / "playbooks/_hook.yml").read_text())
            found.extend(f"hook-tasks variable {name}.{key}" for name in play["vars"] for key in given)
        return Mock(rc=0, output="")

    variables = {"clues_hook_idle": "/bin/true", "clues_hook_used": str(COLLECTION / "playbooks/tasks/tell.yml")}
    runner = running.HookRunner(SiteSettings(), {"hostvars": {"n1": variables}, "ansible_inventory_sources": []}, [])
    with patch.object(running, "run_program", run_program):
        runner([Call("n1", hook, ()) for hook in (Hook.IDLE, Hook.USED)])
    return found


def names():
    arguments = {(call.hook, " ".join(_MEANINGS.get(each, each) for each in call.arguments)) for call in _calls()}
    return {*(f"hook {hook} arguments {words}" for hook, words in arguments), *_surroundings()}
