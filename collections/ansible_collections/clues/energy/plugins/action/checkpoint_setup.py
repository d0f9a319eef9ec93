"""Hands `checkpoint_setup` every source file of the node's program. Ansible would send only those that it imports."""

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.node_program import archive


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = {**self._task.args, "archive": archive()}
        try:
            return dict(self._execute_module("clues.energy.checkpoint_setup", arguments, task_vars=task_vars))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
