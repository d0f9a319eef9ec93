"""Prints what became of each host in _hook.yml, as lines of JSON."""

import json
from typing import Any

from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: hook_results
type: stdout
short_description: Tells the CLUES engine how a hook's task file went
description: Internal to the collection. It may change in any release.
author: The CLUES team
"""


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "clues.energy.hook_results"

    def v2_runner_on_ok(self, result: Any) -> None:
        if "_clues_hook_is_done" in result.result.get("ansible_facts", {}):
            self._tell(result, None)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        said = result.result.get("stderr") or result.result.get("msg") or "it failed"
        if not ignore_errors:
            self._tell(result, f"{result.task_name}: {str(said)[-300:]}")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.v2_runner_on_failed(result)

    def _tell(self, result: Any, problem: str | None) -> None:
        print(json.dumps({"clues_hook": [str(result.host.name), problem]}), flush=True)
