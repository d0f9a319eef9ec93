"""The shared front of the modules that take a list of nodes: options in, results by name out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .sequence import Outcome, Sequence
from .switch import PowerError, Switch
from .workers import Workers

Spec = Mapping[str, Mapping[str, Any]]

# Documented in the doc fragment `batch`.
BATCH_OPTIONS: Spec = {
    "timeout": {"type": "float", "default": 20},
    "parallel": {"type": "int", "default": 32},
}
STATE_OPTIONS: Spec = {
    "state": {"type": "str", "required": True, "choices": ["on", "off", "query"]},
    "wait": {"type": "float", "default": 0},
    "force": {"type": "bool", "default": False},
}
LOGIN_OPTIONS: Spec = {
    "address": {"type": "str"},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
}
TLS_OPTIONS: Spec = {"validate_certs": {"type": "bool", "default": True}, "ca_path": {"type": "path"}}
METER_OPTIONS: Spec = {"read_watts": {"type": "bool", "default": False}}
LONGEST_S = 86400
FAILURES_SHOWN = 5


def batch_module(node_options: Spec, *, stateful: bool = True, metered: bool = False) -> AnsibleModule:
    """A module in which each of `node_options` is both a key of a node and, at top level, its default."""
    # No defaults below, or they would hide the top level; no choices, or one node's typo would fail them all.
    per_node = {
        name: {key: value for key, value in spec.items() if key not in ("default", "choices")}
        for name, spec in node_options.items()
    }
    per_node["name"] = {"type": "str", "required": True}
    nodes = {"type": "list", "elements": "dict", "required": True, "options": per_node}
    spec = {"nodes": nodes, **node_options, **BATCH_OPTIONS, **(STATE_OPTIONS if stateful else {})}
    spec.update(METER_OPTIONS if metered else {})
    return AnsibleModule(argument_spec=spec, supports_check_mode=True)


def run_batch(
    module: AnsibleModule, make_switch: Callable[[dict[str, Any]], Switch], details: Mapping[str, Any] | None = None
) -> None:
    """Bring every node to the wanted state, and exit. `details` are further result keys, with their blank values."""
    params = {"state": "on", "wait": 0, "force": False, "read_watts": False, **module.params}
    if params["read_watts"]:
        details = {**(details or {}), "watts": None}
    names = Counter(node["name"] for node in params["nodes"])
    outcomes = {name: Outcome(details=dict(details or {})) for name in names}
    switches, scripts = [], []
    for node in params["nodes"]:
        outcome = outcomes[node["name"]]
        try:
            _check_limits(params)
            if names[node["name"]] > 1:
                raise PowerError("listed more than once in nodes")
            switch = make_switch({key: params.get(key) if value is None else value for key, value in node.items()})
        except PowerError as error:
            outcome.msg = str(error)
            continue
        sequence = Sequence(
            params["state"], params["wait"], params["force"], switch.readable, module.check_mode, outcome
        )
        switch.metered = params["read_watts"]
        switches.append(switch)
        scripts.append(sequence.script())
    workers = Workers(switches, parallel=params["parallel"], timeout_s=params["timeout"], check_mode=module.check_mode)
    workers.play(scripts)
    _exit(module, outcomes)


def _check_limits(params: Mapping[str, Any]) -> None:
    if not 0 < params["timeout"] <= LONGEST_S:
        raise PowerError(f"timeout must be above 0 and at most {LONGEST_S} seconds")
    if not 0 <= params["wait"] <= LONGEST_S:
        raise PowerError(f"wait must be from 0 to {LONGEST_S} seconds")
    if params["parallel"] < 1:
        raise PowerError("parallel must be at least 1")
    if params["read_watts"] and params["state"] != "query":
        raise PowerError("read_watts goes only with state query")


def _exit(module: AnsibleModule, outcomes: Mapping[str, Outcome]) -> None:
    result = {
        "changed": any(outcome.changed for outcome in outcomes.values()),
        "nodes": {name: outcome.as_result() for name, outcome in outcomes.items()},
        # Otherwise Ansible would echo every argument here.
        "invocation": {"module_args": {"nodes": list(outcomes)}},
    }
    # Switches mask the text that they quote. Ansible's blanket masking would also hit our own words and
    # numbers: with the password "password" it gives "wrong ********", and a secret "1" turns rc into a string.
    module.no_log_values.clear()
    failures = [f"{name}: {outcome.msg}" for name, outcome in outcomes.items() if not outcome.ok]
    if failures:
        shown = " | ".join(failures[:FAILURES_SHOWN]) + (" | ..." if len(failures) > FAILURES_SHOWN else "")
        module.fail_json(msg=f"{len(failures)} of {len(outcomes)} nodes failed. {shown}", **result)
    module.exit_json(**result)
